"""on_gpu.py FILE...: runs PTX of the CUB sort, the Triton softmax and the Numba product against results from the CPU.

Each file is named after its module, and is the front end's own PTX or what `ptxshim lower` made of the module.
"""

import re
import sys
from pathlib import Path

import cupy
import numpy

RANDOM = numpy.random.default_rng(0)


def cub_sort(kernel: cupy.RawKernel) -> bool:
    keys = RANDOM.integers(0, 2**32, (64, 512), dtype=numpy.uint32)
    out = cupy.empty(keys.shape, cupy.uint32)
    kernel((64,), (128,), (cupy.asarray(keys), out))
    return numpy.array_equal(out.get(), numpy.sort(keys))


def softmax(kernel: cupy.RawKernel) -> bool:
    rows = RANDOM.standard_normal((64, 1000), dtype=numpy.float32)
    out, no_scratch = cupy.empty(rows.shape, cupy.float32), numpy.uint64(0)
    kernel((64,), (128,), (cupy.asarray(rows), out, numpy.int32(1000), no_scratch, no_scratch), shared_mem=1024)
    return numpy.allclose(out.get(), numpy.exp(rows) / numpy.exp(rows).sum(axis=1, keepdims=True), rtol=1e-5, atol=0)


def matmul(kernel: cupy.RawKernel) -> bool:
    """Numba passes an array as two unused pointers, its sizes, its data, its shape and its strides."""
    a, b, c = (cupy.asarray(RANDOM.integers(-8, 9, (64, 64)), cupy.float32) for _ in range(3))
    words = [word for it in (a, b, c) for word in (0, 0, it.size, it.itemsize, it.data.ptr, *it.shape, *it.strides)]
    kernel((4, 4), (16, 16), tuple(map(numpy.uint64, words)))
    return numpy.array_equal(c.get(), a.get() @ b.get())


def is_right(path: Path) -> bool:
    check = next(check for check in (cub_sort, softmax, matmul) if check.__name__ in path.name)
    entry = re.findall(r"\.entry (\w+)", path.read_text())[0]
    return check(cupy.RawModule(path=str(path)).get_function(entry))


verdicts = {name: is_right(Path(name)) for name in sys.argv[1:]}
for name, verdict in verdicts.items():
    print(name, "right" if verdict else "WRONG")
sys.exit(not (verdicts and all(verdicts.values())))
