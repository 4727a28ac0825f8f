"""Writes each kernel's NVVM IR and libNVVM's PTX into the folder that is the first argument. Needs no GPU."""

import math
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from numba import cuda, float32, int32
from numba.cuda.cudadrv import nvvm


def matmul(a, b, c):
    left = cuda.shared.array((16, 16), float32)
    right = cuda.shared.array((16, 16), float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = float32(0)
    for start in range(0, a.shape[1], 16):
        left[y, x] = a[row, start + x]
        right[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(16):
            total += left[y, k] * right[k, x]
        cuda.syncthreads()
    c[row, column] = total


def warp(values, out):
    own = values[cuda.grid(1)]
    total = own
    for distance in (16, 8, 4, 2, 1):
        total = int32(total + cuda.shfl_xor_sync(-1, total, distance))
    neighbours = cuda.shfl_up_sync(-1, own, 1) + cuda.shfl_down_sync(-1, own, 1) + cuda.shfl_sync(-1, own, 3)
    votes = cuda.popc(cuda.ballot_sync(-1, own > 0)) + cuda.any_sync(-1, own == 7) + cuda.all_sync(-1, own < 99)
    cuda.syncwarp()
    same = cuda.match_any_sync(-1, own) + cuda.eq_sync(-1, own > 3) + cuda.syncthreads_count(int32(own > 1))
    out[cuda.grid(1)] = total + neighbours + votes + same


def atomics(keys, counts, sums, wraps):
    key = keys[cuda.grid(1)]
    cuda.atomic.add(counts, key & 15, 1)
    cuda.atomic.max(counts, 16, key)
    cuda.atomic.cas(counts, 17, 0, key)
    cuda.atomic.exch(counts, 18, key)
    cuda.atomic.add(sums, 0, float32(key))
    cuda.atomic.max(sums, 1, float32(key))
    cuda.threadfence()
    cuda.atomic.inc(wraps, 0, 100)
    cuda.atomic.dec(wraps, 1, 100)


def waves(angles, out):
    at = cuda.grid(1)
    if at < angles.size:
        out[at] = math.sqrt(abs(math.sin(angles[at]))) * math.exp(-angles[at]) + angles[at] ** 2


KERNELS: list[tuple[Callable[..., None], str]] = [
    (matmul, "void(float32[:, ::1], float32[:, ::1], float32[:, ::1])"),
    (warp, "void(int32[::1], int32[::1])"),
    (atomics, "void(int32[::1], int32[::1], float32[::1], uint32[::1])"),
    (waves, "void(float64[::1], float64[::1])"),
]


def text(module: Any) -> str:
    return nvvm.llvm_replace(module.decode() if isinstance(module, bytes) else module)


for kernel, signature in KERNELS:
    # Numba has no call that returns the IR without a GPU, so this watches what it hands to libNVVM.
    with patch.object(nvvm, "compile_ir", wraps=nvvm.compile_ir) as compile_ir:
        ptx, _ = cuda.compile_ptx(kernel, signature, cc=(8, 0))
    name = Path(sys.argv[1], f"numba-{kernel.__name__}")
    own, *helpers = map(text, compile_ir.call_args.args[0])
    name.with_suffix(".ll").write_text(own)
    name.with_suffix(".ptx").write_text(ptx)
    for number, helper in enumerate(helpers):
        name.with_suffix(f".{number}.link").write_text(helper)
