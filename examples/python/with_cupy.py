"""with_cupy.py FOLDER: compiles a kernel with NVRTC against the header that `ptxshim generate` left in FOLDER/cuda."""

import sys

import cupy

SOURCE = """
#include <ptxshim.cuh>

extern "C" __global__ void largest(const int* values, int* result) {
    const int of_warp = ptxshim::redux_max_i32(~0u, values[ptxshim::thread_idx_x()]);
    if (ptxshim::lane_id() == 0) ptxshim::atomic_max_i32(result, of_warp);
}
"""

largest = cupy.RawKernel(SOURCE, "largest", options=("-std=c++17", f"-I{sys.argv[1]}/cuda"))
values, result = cupy.arange(256, dtype=cupy.int32) * 37 % 251, cupy.zeros(1, cupy.int32)
largest((1,), (256,), (values, result))
print(result.item())
sys.exit(result.item() != 250)
