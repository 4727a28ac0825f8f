"""Kernels for the comparison with Numba's CUDA simulator. It needs no GPU, and prints JSON by the kernels' names.

With NUMBA_ENABLE_CUDASIM=1 it gives each launch with its results and its seconds, and otherwise Numba's PTX.
"""

import json
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import config, cuda, int32

THREADS = 256
TILE = 16
SIDE = 32

Kernel = Callable[[Any, Any], None]


def add(source: Any, result: Any) -> None:
    index = cuda.grid(1)
    result[index] = source[index] + index


def histogram(source: Any, result: Any) -> None:
    cuda.atomic.add(result, source[cuda.grid(1)], 1)


def reduce(source: Any, result: Any) -> None:
    sums = cuda.shared.array(THREADS, int32)
    own = cuda.threadIdx.x
    sums[own] = source[cuda.grid(1)]
    half = THREADS // 2
    while half > 0:
        cuda.syncthreads()
        if own < half:
            sums[own] += sums[own + half]
        half >>= 1
    if own == 0:
        result[cuda.blockIdx.x] = sums[0]


def square(source: Any, result: Any) -> None:
    left = cuda.shared.array((TILE, TILE), int32)
    right = cuda.shared.array((TILE, TILE), int32)
    x, y = cuda.threadIdx.x % TILE, cuda.threadIdx.x // TILE
    column = cuda.blockIdx.x % (SIDE // TILE) * TILE + x
    row = cuda.blockIdx.x // (SIDE // TILE) * TILE + y
    total = 0
    for start in range(0, SIDE, TILE):
        left[y, x] = source[row * SIDE + start + x]
        right[y, x] = source[(start + y) * SIDE + column]
        cuda.syncthreads()
        for k in range(TILE):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    result[row * SIDE + column] = total


def scramble(source: Any, result: Any) -> None:
    index = cuda.grid(1)
    value = source[index]
    for step in range(200):
        value = ((value ^ value >> 5) * 75 + step) & 0xFFFF
    result[index] = value


# Each kernel has its number of blocks. Both of its arrays have an element for each thread.
KERNELS: dict[str, tuple[Kernel, int]] = {
    "Each thread adds": (add, 16),
    "A histogram": (histogram, 16),
    "A reduction in shared memory": (reduce, 16),
    "A tiled matrix product": (square, (SIDE // TILE) ** 2),
    "Integer arithmetic": (scramble, 16),
}


def simulated(kernel: Kernel, blocks: int) -> dict[str, Any]:
    source = np.random.default_rng(0).integers(256, size=blocks * THREADS, dtype=np.int32)
    result = np.zeros_like(source)
    launch = cuda.jit(kernel)[blocks, THREADS]
    start = time.perf_counter()
    launch(source, result)
    seconds = time.perf_counter() - start
    return {"blocks": blocks, "source": source.tolist(), "result": result.tolist(), "seconds": seconds}


def compiled(kernel: Kernel, _blocks: int) -> str:
    ptx, _ = cuda.compile_ptx(kernel, (int32[::1], int32[::1]), cc=(8, 0))
    return str(ptx)


if __name__ == "__main__":
    describe = simulated if config.ENABLE_CUDASIM else compiled
    print(json.dumps({name: describe(kernel, blocks) for name, (kernel, blocks) in KERNELS.items()}))
