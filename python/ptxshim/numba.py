"""Launches Numba's CUDA kernels with no GPU."""

import inspect
import threading
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof

from . import _shared
from ._arguments import Argument
from ._results import Launched
from ._session import Shape

__all__ = ["launch"]

_COMPILER_OPTIONS = ("debug", "fastmath", "opt", "launch_bounds")
_compiling = threading.Lock()


def launch(kernel: Any, grid: Shape, block: Shape, /, *arguments: Any, shared: int = 0, sm: int = 80) -> Launched:
    """Does what `kernel[grid, block, 0, shared](*arguments)` does, on the PTX machine. The PTX is Numba's own."""
    function = getattr(kernel, "py_func", kernel)
    chosen = getattr(kernel, "targetoptions", {})
    options = {name: chosen[name] for name in _COMPILER_OPTIONS if name in chosen}
    named = inspect.signature(function).bind(*arguments).arguments
    ptx = _compile(function, tuple(map(typeof, arguments)), divmod(sm, 10), options)
    parameters = [(name, part) for name, value in named.items() for part in _parameters(value)]
    values, names = [value for _, value in parameters], [name for name, _ in parameters]
    return _shared.launch(ptx, *values, names=names, grid=grid, block=block, shared=shared)


def _compile(function: Any, signature: Any, capability: tuple[int, int], options: dict[str, Any]) -> str:
    # Numba asks the current GPU for the target of each device function that the kernel calls.
    device = SimpleNamespace(compute_capability=capability)
    with _compiling, patch.object(dispatcher, "get_current_device", return_value=device):
        ptx, _ = cuda.compile_ptx(function, signature, cc=capability, lineinfo=not options.get("debug"), **options)
    return str(ptx)


def _parameters(value: Any) -> Iterator[Argument]:
    """The kernel's parameters that stand for one argument."""
    if isinstance(value, np.ndarray):
        # The first two are the array's owners, which a kernel does not use.
        yield from (None, None, np.int64(value.size), np.int64(value.itemsize), value)
        yield from map(np.int64, value.shape + value.strides)
    elif isinstance(value, tuple):
        for field in value:
            yield from _parameters(field)
    elif isinstance(value, complex | np.complexfloating):
        yield from _parameters((value.real, value.imag))
    else:
        yield np.asarray(value)[()]
