"""run.py FOLDER: runs each PTX file that compile.sh left there against a result from the CPU, and times the products."""

import statistics
import sys
from pathlib import Path

import cupy
import numpy

RANDOM = numpy.random.default_rng(0)
TIMED_SIZE = 4096


def reduces(kernel: cupy.RawKernel) -> bool:
    values = RANDOM.integers(0, 2**32, 100_003, dtype=numpy.uint32)
    total = cupy.zeros(1, cupy.uint32)
    kernel((len(values) // 384 + 1,), (384,), (cupy.asarray(values), numpy.uint32(len(values)), total))
    return total.item() == values.sum(dtype=numpy.uint32)


def multiply(kernel: cupy.RawKernel, a: cupy.ndarray, b: cupy.ndarray, c: cupy.ndarray) -> None:
    kernel((len(b) // 128, len(a) // 128), (256,), (a, b, c, numpy.int32(len(b)), numpy.int32(a.shape[1])))


def multiplies(kernel: cupy.RawKernel) -> bool:
    """Small integers make every sum exact."""
    a, b = (RANDOM.integers(-8, 9, (rows, 160)).astype(numpy.float16) for rows in (256, 384))
    c = cupy.empty((len(a), len(b)), cupy.float32)
    multiply(kernel, cupy.asarray(a), cupy.asarray(b), c)
    return numpy.array_equal(c.get(), a.astype(numpy.float32) @ b.astype(numpy.float32).T)


def milliseconds(kernels: dict[str, cupy.RawKernel]) -> dict[str, float]:
    """The kernels take turns, so that a change of the GPU's clock affects all alike."""
    a, b = (cupy.asarray(RANDOM.standard_normal((TIMED_SIZE, TIMED_SIZE)).astype(numpy.float16)) for _ in range(2))
    c = cupy.empty(a.shape, cupy.float32)
    times: dict[str, list[float]] = {name: [] for name in kernels}
    start, end = cupy.cuda.Event(), cupy.cuda.Event()
    for _ in range(101):
        for name, kernel in kernels.items():
            multiply(kernel, a, b, c)
            start.record()
            multiply(kernel, a, b, c)
            end.record()
            end.synchronize()
            times[name].append(cupy.cuda.get_elapsed_time(start, end))
    return {name: statistics.median(own) for name, own in times.items()}


def load(name: str) -> dict[str, cupy.RawKernel]:
    paths = sorted(Path(sys.argv[1]).glob(f"{name}*.ptx"))
    return {path.stem: cupy.RawModule(path=str(path)).get_function(name) for path in paths}


products = load("matmul")
verdicts = {name: reduces(kernel) for name, kernel in load("reduce").items()}
verdicts |= {name: multiplies(kernel) for name, kernel in products.items()}
timed = milliseconds(products)
for name, is_right in verdicts.items():
    print(f"{name:32} {'right' if is_right else 'WRONG'}", f"{timed[name]:.3f} ms" if name in timed else "")
sys.exit(not (verdicts and all(verdicts.values())))
