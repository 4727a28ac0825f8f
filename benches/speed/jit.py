"""Times new Triton kernels from source to cubin, with Triton's back end and with ours. The argument is our binary."""

import itertools
import os
import statistics
import sys
import tempfile
import time
from typing import Any
from unittest.mock import patch

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import ptxshim.triton

TURNS = 7


# Each compile has another SALT, so that no cache knows its kernel.
@triton.jit
def swiglu(gates, ups, target, size, SALT: tl.constexpr):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    gate = tl.load(gates + at, mask=at < size).to(tl.float32)
    tl.store(target + at, gate * tl.sigmoid(gate * SALT) * tl.load(ups + at, mask=at < size), mask=at < size)


@triton.jit
def rms_norm(source, weights, target, size, SALT: tl.constexpr):
    columns = tl.arange(0, 2048)
    at = tl.program_id(0) * size + columns
    row = tl.load(source + at, mask=columns < size, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / size + SALT)
    tl.store(target + at, row * scale * tl.load(weights + columns, mask=columns < size), mask=columns < size)


@triton.jit
def cross_entropy(logits, labels, losses, size, SALT: tl.constexpr):
    row = logits + tl.program_id(0) * size
    most, total = -float("inf"), 0.0
    for start in range(0, size, 1024):
        columns = start + tl.arange(0, 1024)
        part = tl.load(row + columns, mask=columns < size, other=-float("inf")) * SALT
        higher = tl.maximum(most, tl.max(part))
        most, total = higher, total * tl.exp(most - higher) + tl.sum(tl.exp(part - higher))
    tl.store(losses + tl.program_id(0), most + tl.log(total) - tl.load(row + tl.load(labels + tl.program_id(0))))


@triton.jit
def scatter_scan(values, indices, sums, size, SALT: tl.constexpr):
    at = tl.program_id(0) * 512 + tl.arange(0, 512)
    running = tl.cumsum(tl.load(values + at, mask=at < size, other=0.0) * SALT)
    tl.atomic_add(sums + tl.load(indices + at, mask=at < size), running, mask=at < size)


@triton.jit
def linear(a, b, c, size, SALT: tl.constexpr):
    rows = (tl.program_id(0) * 128 + tl.arange(0, 128))[:, None]
    columns = (tl.program_id(1) * 64 + tl.arange(0, 64))[None, :]
    sums = tl.zeros((128, 64), tl.float32)
    for start in range(0, size, 32):
        steps = start + tl.arange(0, 32)
        sums += tl.dot(tl.load(a + rows * size + steps[None, :]), tl.load(b + steps[:, None] * size + columns))
    tl.store(c + rows * size + columns, tl.maximum(sums * SALT, 0.0))


@triton.jit
def attention(queries, keys, target, size, SALT: tl.constexpr):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    query = tl.load(queries + tl.program_id(0) * 4096 + tile)
    most, total = tl.full((64,), -float("inf"), tl.float32), tl.zeros((64,), tl.float32)
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, size, 64):
        key = tl.load(keys + start * 64 + tile)
        scores = tl.dot(query, tl.trans(key)) * SALT
        higher = tl.maximum(most, tl.max(scores, 1))
        weights, decay = tl.exp2(scores - higher[:, None]), tl.exp2(most - higher)
        sums = sums * decay[:, None] + tl.dot(weights.to(tl.float16), key)
        most, total = higher, total * decay + tl.sum(weights, 1)
    tl.store(target + tl.program_id(0) * 4096 + tile, sums / total[:, None])


KERNELS = [
    (swiglu, ["*bf16", "*bf16", "*bf16"]),
    (rms_norm, ["*fp16", "*fp32", "*fp16"]),
    (cross_entropy, ["*fp32", "*i32", "*fp32"]),
    (scatter_scan, ["*fp32", "*i32", "*fp32"]),
    (linear, ["*fp16", "*fp16", "*fp16"]),
    (attention, ["*fp16", "*fp16", "*fp16"]),
]
SALTS = (1 + number / 4096 for number in itertools.count(1))


def milliseconds(hook: Any, kernel: Any, pointers: list[str], capability: int) -> float:
    triton.knobs.runtime.add_stages_inspection_hook = hook
    signature = dict(zip(kernel.arg_names, [*pointers, "i32", "constexpr"], strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    start = time.perf_counter()
    triton.compile(ASTSource(kernel, signature, {"SALT": next(SALTS)}, aligned), GPUTarget("cuda", capability, 32))
    return 1e3 * (time.perf_counter() - start)


def main() -> None:
    hooks = [None]
    for level in ("ptx", "sass"):
        ptxshim.triton.install(validate=level)
        hooks.append(triton.knobs.runtime.add_stages_inspection_hook)
    print('| Kernel | Target | Triton, ms | `validate="ptx"`, ms | Ratio | Default, ms | Ratio |\n' + "|---" * 7 + "|")
    for capability, (kernel, pointers) in itertools.product((80, 90), KERNELS):
        # The first turn starts the processes, and is not counted.
        _, *turns = ([milliseconds(hook, kernel, pointers, capability) for hook in hooks] for _ in range(TURNS + 1))
        theirs, *ours = map(statistics.median, zip(*turns, strict=True))
        figures = " | ".join(f"{time:.0f} | {time / theirs:.2f}" for time in ours)
        print(f"| {kernel.__name__} | sm_{capability} | {theirs:.0f} | {figures} |", flush=True)


with tempfile.TemporaryDirectory() as cache, patch("ptxshim._server.program", return_value=sys.argv[1]):
    os.environ |= {"TRITON_CACHE_DIR": cache, "TRITON_DEFAULT_FP_FUSION": "1"}
    main()
