"""Passes NumPy arrays and scalars to a kernel on the PTX machine."""

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import NDArray

from ._results import Error

Argument: TypeAlias = NDArray[Any] | np.generic | tuple["Argument", ...] | None
"""An array is passed as a pointer, a NumPy scalar by value, a tuple as a C struct, and `None` as a null pointer."""

LARGEST_BUFFER = 256 << 20


@dataclass
class _Buffer:
    """A range of the caller's memory. Arrays that overlap share one, so that they overlap on the machine too."""

    start: int
    end: int
    arrays: list[tuple[str, NDArray[Any]]]

    @property
    def name(self) -> str:
        return self.arrays[0][0]


class Memory:
    """The buffers of one launch."""

    def __init__(self, arguments: Sequence[tuple[str, object]]) -> None:
        self._buffers: list[_Buffer] = []
        self._places: dict[int, tuple[str, int]] = {}
        arrays = [found for name, argument in arguments for found in _arrays_in(name, argument)]
        for name, array in sorted(arrays, key=lambda found: _bounds(found[1])):
            start, end = _bounds(array)
            if not self._buffers or start >= self._buffers[-1].end or start == end:
                self._buffers.insert(len(self._buffers) if start < end else 0, buffer := _Buffer(start, end, []))
            else:
                buffer = self._buffers[-1]
            buffer.end = max(buffer.end, end)
            buffer.arrays.append((name, array))
            self._places[id(array)] = buffer.name, array.ctypes.data - buffer.start
            if buffer.end - buffer.start > LARGEST_BUFFER:
                raise Error(f"`{name}` spans more than the limit of {LARGEST_BUFFER >> 20} MiB")

    def offset(self, array: NDArray[Any]) -> int:
        """The bytes from the start of the array's buffer, which is aligned as a GPU's allocations are."""
        return self._places[id(array)][1]

    def encode_buffers(self, blobs: list[bytes]) -> list[tuple[str, int]]:
        first = len(blobs)
        blobs += (ctypes.string_at(buffer.start, buffer.end - buffer.start) for buffer in self._buffers)
        return [(buffer.name, first + index) for index, buffer in enumerate(self._buffers)]

    def encode(self, name: str, argument: Argument, blobs: list[bytes]) -> dict[str, Any]:
        if isinstance(argument, np.ndarray):
            return {"pointer": self._places[id(argument)]}
        if isinstance(argument, tuple):
            return {"struct": [self.encode(name, field, blobs) for field in argument]}
        return encode_value(name, np.uint64(0) if argument is None else argument, blobs)

    def write_back(self, results: Sequence[bytes]) -> None:
        """Copies the buffers' final contents into the arrays."""
        for buffer, contents in zip(self._buffers, results, strict=True):
            for name, array in buffer.arrays:
                result = np.ndarray(array.shape, array.dtype, contents, self.offset(array), array.strides)
                if array.flags.writeable:
                    array[...] = result
                elif not any(other.flags.writeable for _, other in buffer.arrays) and (
                    array.tobytes() != result.tobytes()
                ):
                    raise Error(f"the kernel wrote to `{name}`, which is read-only")


def encode_value(name: str, value: object, blobs: list[bytes]) -> dict[str, Any]:
    if not isinstance(value, np.generic | np.ndarray):
        raise TypeError(
            f"`{name}` has the type {type(value).__name__}; pass an array, or a scalar of a stated width such as "
            "numpy.int32(5)"
        )
    dtype = _plain(name, value.dtype)
    blobs.append(value.tobytes())
    if dtype.kind in "iuf":
        return {"value": (f"{dtype.kind}{8 * dtype.itemsize}", len(blobs) - 1)}
    # A bool, a complex number or a record is passed as bits with the same alignment.
    return {"struct": [{"value": (f"u{8 * dtype.alignment}", len(blobs) - 1)}]}


def _bounds(array: NDArray[Any]) -> tuple[int, int]:
    return byte_bounds(array) if array.size else (array.ctypes.data, array.ctypes.data)


def _plain(name: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.hasobject or not dtype.isnative:
        raise TypeError(f"`{name}` has elements of the type {dtype}, which a kernel cannot read")
    return dtype


def _arrays_in(name: str, argument: object) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(argument, np.ndarray):
        _plain(name, argument.dtype)
        yield name, argument
    elif isinstance(argument, tuple):
        for index, field in enumerate(argument):
            yield from _arrays_in(f"{name}.{index}", field)
