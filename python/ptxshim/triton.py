"""Makes ptxshim Triton's back end, and launches Triton's kernels with no GPU."""

import functools
import hashlib
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import triton
from numpy.typing import NDArray
from triton import knobs
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia import compiler as nvidia
from triton.compiler import ASTSource, make_backend
from triton.runtime.jit import create_function_from_signature

from . import _shared
from ._arguments import Argument, Memory
from ._options import BackEnd, Options, Path
from ._results import Launched, Lowered
from ._session import Session, Shape, sizes

__all__ = ["install", "launch", "uninstall"]

if tuple(map(int, triton.__version__.split(".")[:2])) < (3, 9):
    raise ImportError(f"ptxshim.triton needs Triton 3.9 or later, and this is {triton.__version__}")


def install(*, matrix: Path | None = None, toolchain: str | None = None, **options: Unpack[Options]) -> None:
    """Has ptxshim compile every kernel for an NVIDIA GPU from Triton's LLVM IR to its cubin, from now on.

    A kernel that cannot be compiled right raises `ptxshim.Refused`. A hook that is already set is still called.
    """
    current = knobs.runtime.add_stages_inspection_hook
    previous = current.previous if isinstance(current, _Hook) else current
    knobs.runtime.add_stages_inspection_hook = _Hook(previous, matrix, toolchain, options)


def uninstall() -> None:
    """Gives Triton its own back end again."""
    if isinstance(hook := knobs.runtime.add_stages_inspection_hook, _Hook):
        knobs.runtime.add_stages_inspection_hook = hook.previous


class _Hook:
    def __init__(self, previous: Any, matrix: Path | None, toolchain: str | None, options: Options) -> None:
        self.previous = previous
        self._toolchain = toolchain
        self._options = options
        # Triton has one ptxas for older GPUs and another for newer ones.
        self._session = functools.cache(lambda ptxas: Session(matrix, ptxas=ptxas))
        with Session(matrix) as session:
            self._key = "ptxshim-" + session.identity(toolchain, **options)
        self._hash = hashlib.sha256(self._key.encode()).hexdigest()

    def __call__(self, *arguments: Any) -> tuple[str, str] | None:
        """Triton calls this with no arguments for the keys of its two caches, and does so at every launch."""
        if not arguments:
            key, digest = self.previous() if self.previous else ("", "")
            return key + self._key, digest + self._hash
        backend, stages, options, _language, _capability = arguments
        if backend.target.backend == "cuda":
            self._replace(stages, options, backend.target.arch)
        if self.previous:
            self.previous(*arguments)
        return None

    def _replace(self, stages: dict[str, Callable[..., Any]], options: Any, capability: int) -> None:
        cubins: dict[str, bytes] = {}
        assemble = stages["cubin"]

        def make_ptx(module: str, metadata: dict[str, Any]) -> str:
            lowered = self._lower(module, options, capability)
            (metadata["name"],) = re.findall(r"^\.visible \.entry ([\w$]+)", lowered.ptx, re.MULTILINE)
            cubins[lowered.ptx] = lowered.output
            if knobs.nvidia.dump_nvptx:
                print(lowered.ptx)
            for finding in lowered.findings:
                if finding.outcome == "untested":
                    warnings.warn(f"ptxshim: `{metadata['name']}`: {finding.message}", stacklevel=1)
            return lowered.ptx

        stages["ptx"] = make_ptx
        # Triton assembles only PTX that is not ours, such as an override.
        stages["cubin"] = lambda ptx, metadata: cubins.get(ptx) or assemble(ptx, metadata)

    def _lower(self, module: str, options: Any, capability: int) -> Lowered:
        """Triton has linked the extern libraries into the module, and has optimised it."""
        version = nvidia.get_ptx_version_from_options(options, capability)
        llvm_flags = nvidia.get_llvm_flags() + (["nvptx-sched4reg"] if options.sched4reg else [])
        back_end = BackEnd(
            ptx=f"{version // 10}.{version % 10}",
            fuses=options.enable_fp_fusion,
            llvm_options=[f"-{flag}" for flag in llvm_flags],
        )
        return self._session(nvidia.get_ptxas(capability).path).lower(
            module,
            nvidia.sm_arch_from_capability(capability),
            toolchain=self._toolchain,
            emit="cubin",
            back_end=back_end,
            ptxas_flags=_ptxas_flags(options),
            **self._options,
        )


def _ptxas_flags(options: Any) -> list[str]:
    """The flags with which Triton would run ptxas."""
    is_unoptimised = knobs.nvidia.disable_ptxas_opt
    if knobs.compilation.disable_line_info:
        flags = ["-lineinfo", "-suppress-debug-info"]
    else:
        flags = ["-g" if is_unoptimised else "-lineinfo"]
    if not options.enable_fp_fusion:
        flags.append("--fmad=false")
    flags += ["--regAllocOptLevel=2", *(options.ptx_options or "").split()]
    if is_unoptimised:
        flags.append("-O0")
    elif any(nvidia.is_enabled(options, sanitizer) for sanitizer in ("consan", "fpsan")):
        flags.append("-O1")
    return flags


def launch(
    kernel: Any, grid: Shape | Callable[[Mapping[str, Any]], Shape], /, *arguments: Any, sm: int = 80, **keywords: Any
) -> Launched:
    """Does what `kernel[grid](*arguments, **keywords)` does, with NumPy arrays for tensors, on the PTX machine.

    The PTX is ptxshim's after `install`, and otherwise Triton's own.
    """
    if not isinstance(kernel, triton.JITFunction):
        raise TypeError("the kernel must come from `triton.jit`; for an autotuned one, pass its `fn` and a config")
    memory = Memory([*((f"arg{index}", it) for index, it in enumerate(arguments)), *keywords.items()])

    def as_tensor(value: Any) -> Any:
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)(map(as_tensor, value))
        if isinstance(value, np.ndarray):
            return _Tensor(value, memory.offset(value))
        return value.item() if isinstance(value, np.generic) else value

    keywords = {"debug": kernel.debug or knobs.runtime.debug} | {key: as_tensor(it) for key, it in keywords.items()}
    target = GPUTarget("cuda", sm, 32)
    backend = make_backend(target)
    bind = create_function_from_signature(kernel.signature, kernel.params, backend)
    bound, specialisation, options = bind(*map(as_tensor, arguments), **keywords)
    options, signature, constants, attributes = kernel._pack_args(backend, keywords, bound, specialisation, options)
    compiled = triton.compile(ASTSource(kernel, signature, constants, attributes), target, vars(options))

    metadata = compiled.metadata
    x, y, z = sizes(grid(bound) if callable(grid) else grid)
    blocks = [x * metadata.num_ctas, y, z]
    if 0 in blocks:
        return Launched([], "", [], 0)
    parameters = [found for name, kind in signature.items() for found in _parameters(name, kind, bound[name])]
    for name in ("global_scratch", "profile_scratch"):
        size = getattr(metadata, f"{name}_size") * math.prod(blocks)
        parameters.append((name, np.zeros(size, np.uint8) if size else None))
    return _shared.launch(
        compiled.asm["ptx"],
        *(value for _, value in parameters),
        names=[name for name, _ in parameters],
        grid=blocks,
        block=metadata.num_warps * metadata.warp_size,
        cluster=metadata.num_ctas if metadata.num_ctas > 1 else None,
        shared=metadata.shared,
    )


@dataclass(frozen=True)
class _Tensor:
    """An array as Triton sees a tensor. It specialises a kernel by the alignment of the address on the machine."""

    array: NDArray[Any]
    address: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def data_ptr(self) -> int:
        return self.address


def _parameters(name: str, kind: Any, value: Any) -> Iterator[tuple[str, Argument]]:
    """The kernel's parameters that stand for one argument. `kind` is its type in Triton's signature."""
    if isinstance(kind, tuple):
        for index, field in enumerate(zip(kind, value, strict=True)):
            yield from _parameters(f"{name}.{index}", *field)
    elif kind == "constexpr":
        return
    elif isinstance(value, _Tensor):
        yield name, value.array
    elif scalar := re.fullmatch(r"([iuf])p?(\d+)", kind):
        yield name, np.dtype(f"{scalar[1]}{math.ceil(int(scalar[2]) / 8)}").type(value)
    else:
        raise TypeError(f"`{name}` has the type {kind}; a launch on the machine takes NumPy arrays and numbers")
