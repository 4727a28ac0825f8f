"""Writes each kernel's LLVM IR and Triton's own PTX into the folder that is the first argument. Needs no GPU."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(source, target, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(source + at, mask=inside, other=-float("inf"))
    powers = tl.exp(row - tl.max(row, axis=0))
    tl.store(target + at, powers / tl.sum(powers, axis=0), mask=inside)


@triton.jit
def matmul(a, b, c, size, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    sums = tl.zeros((BLOCK, BLOCK), dtype=tl.float32)
    for start in range(0, size, 32):
        steps = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * size + steps[None, :])
        right = tl.load(b + steps[:, None] * size + columns[None, :])
        sums += tl.dot(left, right)
    tl.store(c + rows[:, None] * size + columns[None, :], sums.to(tl.float16))


@triton.jit
def layer_norm(source, target, columns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * columns + tl.arange(0, BLOCK)
    inside = tl.arange(0, BLOCK) < columns
    row = tl.load(source + at, mask=inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, axis=0) / columns, 0.0)
    deviation = tl.sqrt(tl.sum(centred * centred, axis=0) / columns + 1e-5)
    tl.store(target + at, (centred / deviation).to(tl.bfloat16), mask=inside)


@triton.jit
def dropout_count(values, kept, seed, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    keeps = tl.rand(seed, at) > 0.25
    tl.store(values + at, tl.where(keeps, tl.cumsum(tl.sin(tl.load(values + at)), axis=0), 0.0))
    tl.atomic_add(kept, tl.sum(keeps.to(tl.int32), axis=0))


KERNELS: list[tuple[triton.JITFunction, list[str], int]] = [
    (softmax, ["*fp32", "*fp32", "i32"], 1024),
    (matmul, ["*fp16", "*fp16", "*fp16", "i32"], 64),
    (layer_norm, ["*bf16", "*bf16", "i32"], 512),
    (dropout_count, ["*fp32", "*i32", "i32"], 256),
]

for kernel, types, block in KERNELS:
    signature = dict(zip(kernel.arg_names, [*types, "constexpr"]))
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(len(types))}
    compiled = triton.compile(ASTSource(kernel, signature, {"BLOCK": block}, aligned), target=GPUTarget("cuda", 80, 32))
    for extension, stage in [("ll", "llir"), ("ptx", "ptx")]:
        Path(sys.argv[1], f"triton-{kernel.__name__}.{extension}").write_text(compiled.asm[stage])
