"""with_numba.py FOLDER: calls a shim from a Numba kernel, through the header that `ptxshim generate` left in FOLDER/cuda."""

import sys
from pathlib import Path

import numpy
from numba import cuda

# Numba expects a status, and the result through the first parameter.
WRAPPER = """
extern "C" __device__ int warp_max(int* result, int value) {
    *result = ptxshim::redux_max_i32(~0u, value);
    return 0;
}
"""

source = cuda.CUSource(Path(sys.argv[1], "cuda/ptxshim.cuh").read_text() + WRAPPER)
warp_max = cuda.declare_device("warp_max", "int32(int32)", link=source)


@cuda.jit("void(int32[::1])")
def spread_largest(values):
    values[cuda.grid(1)] = warp_max(values[cuda.grid(1)])


values = numpy.arange(64, dtype=numpy.int32) * 37 % 61
on_gpu = cuda.to_device(values)
spread_largest[1, 64](on_gpu)
print(on_gpu.copy_to_host())
sys.exit(not numpy.array_equal(on_gpu.copy_to_host(), values.reshape(2, 32).max(axis=1).repeat(32)))
