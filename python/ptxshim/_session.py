"""The calls of the library, each of which is one request to the server."""

import operator
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, SupportsIndex, Unpack

import numpy as np
from numpy.typing import NDArray

from ._arguments import Argument, Memory, encode_value
from ._options import BackEnd, Module, Options, Path, Target, encode_how, encode_module, flag, listed
from ._results import Checked, Defect, Error, Finding, Launched, LaunchFailed, Lowered, Refused, Validated
from ._server import Reply, Server

Shape = SupportsIndex | Sequence[SupportsIndex]


class Session:
    """A matrix, with a `ptxshim` process that keeps its workers and LLVM warm. Many threads may share one.

    The arguments are the command line's options of the same names. The matrix defaults to `PTXSHIM_MATRIX`, then to
    the `matrix.toml` that is nearest at the first call, and then to the built-in one.
    """

    def __init__(
        self,
        matrix: Path | None = None,
        *,
        ptxas: Path | None = None,
        offline: bool = False,
        timeout: int | None = None,
        jobs: int | None = None,
    ) -> None:
        chosen = {"ptxas": ptxas, "offline": offline, "timeout": timeout, "jobs": jobs}
        words = [word for name, value in chosen.items() for word in flag(f"--{name}", value)]
        self._server = Server(words + flag("--matrix", matrix and os.path.abspath(matrix)))

    def close(self) -> None:
        """Ends the process. A later call starts another."""
        self._server.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def lower(
        self,
        module: Module,
        sm: Target,
        *,
        toolchain: str | None = None,
        emit: Literal["ptx", "cubin", "ll", "bc"] = "ptx",
        back_end: BackEnd | None = None,
        ptxas_flags: Sequence[str] = (),
        **options: Unpack[Options],
    ) -> Lowered:
        """Compiles and validates a module for one target. Raises `Refused` if it cannot be compiled right."""
        fields = {"emit": emit, "back_end": back_end, "ptxas_flags": listed(ptxas_flags)}
        report, (output, ptx) = self._compile("lower", module, toolchain, options, {"sm": str(sm), **fields}, [])
        return Lowered(ptx.decode(errors="replace"), output, Finding.all_in(report), report["notes"], report)

    def check(
        self,
        *modules: Module,
        toolchain: str | Sequence[str] = (),
        sm: Target | Sequence[Target] = (),
        **options: Unpack[Options],
    ) -> Checked:
        """Says what would go wrong with modules as they are. The toolchains and targets default to the whole matrix."""
        if not modules:
            raise TypeError("check() needs a module")
        blobs: list[bytes] = []
        request = {
            "modules": [encode_module(f"module {number}", it, blobs) for number, it in enumerate(modules, 1)],
            "toolchains": listed(toolchain),
            "targets": [str(target) for target in listed(sm)],
            "how": encode_how(None, options, blobs),
        }
        report, _ = self._server.call({"check": request}, blobs)
        return Checked(Finding.all_in(report), report)

    def validate(
        self,
        module: Module,
        ptx: Module,
        *,
        toolchain: str | None = None,
        fuses: bool = False,
        **options: Unpack[Options],
    ) -> Validated:
        """Compares a module with the PTX that another compiler made of it, fusing arithmetic if `fuses` says so."""
        blobs: list[bytes] = []
        fields = {"ptx": encode_module("the PTX", ptx, blobs), "fuses": fuses}
        report, _ = self._compile("validate", module, toolchain, options, fields, blobs)
        return Validated(Finding.all_in(report), report)

    def launch(
        self,
        module: Module,
        *arguments: Argument,
        grid: Shape = 1,
        block: Shape | None = None,
        cluster: Shape | None = None,
        shared: int = 0,
        kernel: str | None = None,
        variables: Mapping[str, NDArray[Any] | np.generic] | None = None,
        names: Sequence[str] | None = None,
        max_steps: int | None = None,
        sm: Target = 80,
        toolchain: str | None = None,
        **options: Unpack[Options],
    ) -> Launched:
        """Runs a kernel on the PTX machine, and updates the arrays in place. Raises `LaunchFailed` on any defect.

        `variables` gives global and constant variables their values, and `names` names the arguments in reports.
        """
        named = list(zip(names or (f"arg{index}" for index in range(len(arguments))), arguments, strict=True))
        memory = Memory(named)
        blobs: list[bytes] = []
        launch = {
            "kernel": kernel,
            "grid": sizes(grid),
            "block": None if block is None else sizes(block),
            "cluster": None if cluster is None else sizes(cluster),
            "shared": operator.index(shared),
            "max_steps": max_steps,
            "buffers": memory.encode_buffers(blobs),
            "arguments": [memory.encode(name, argument, blobs) for name, argument in named],
            "variables": [(name, encode_value(name, value, blobs)) for name, value in (variables or {}).items()],
        }
        report, results = self._compile("launch", module, toolchain, options, {"sm": str(sm), "launch": launch}, blobs)
        defects = [Defect(it["kind"], it["message"], it["parties"], it["address"]) for it in report["defects"]]
        launched = Launched(defects, report["printed"], report["notes"], report["steps"])
        if report["end"] == "finished":
            memory.write_back(results)
        if defects or report["end"] == "stopped":
            failure = LaunchFailed("\n".join(defect.message for defect in defects) or report["reason"])
            failure.launched = launched
            raise failure
        if report["end"] == "unsupported":
            raise Error(f"the machine cannot run the kernel: {report['reason']}")
        return launched

    def identity(self, toolchain: str | None = None, **options: Unpack[Options]) -> str:
        """A key for a cache of `lower`'s results. It covers ptxshim, the toolchain, the project and the options."""
        blobs: list[bytes] = []
        answer, _ = self._server.call({"identity": {"how": encode_how(toolchain, options, blobs)}}, blobs)
        return str(answer["identity"])

    def _compile(
        self,
        call: str,
        module: Module,
        toolchain: str | None,
        options: Options,
        fields: Mapping[str, Any],
        blobs: list[bytes],
    ) -> Reply:
        request = {"module": encode_module("the module", module, blobs), "how": encode_how(toolchain, options, blobs)}
        report, blobs = self._server.call({call: {**request, **fields}}, blobs)
        if "refusal" in report:
            refused = Refused(report["refusal"])
            refused.findings = Finding.all_in(report)
            raise refused
        return report, blobs


def sizes(shape: Shape) -> list[int]:
    """The sizes along x, y and z."""
    given = [operator.index(size) for size in listed(shape)]
    if not 1 <= len(given) <= 3:
        raise ValueError(f"a shape has one to three sizes, and {shape} has {len(given)}")
    return given + [1] * (3 - len(given))
