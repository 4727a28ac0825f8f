#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

__global__ void tile_sums(const int* in, int* out) {
    __shared__ int staged[256];
    auto block = cg::this_thread_block();
    cg::memcpy_async(block, staged, in + blockIdx.x * 256, sizeof staged);
    cg::wait(block);
    auto tile = cg::tiled_partition<16>(block);
    int before = cg::exclusive_scan(tile, staged[block.thread_rank()]);
    out[block.thread_rank()] = before + cg::reduce(tile, before, cg::greater<int>());
}

__global__ void compact(const int* in, int* out, int* count) {
    int value = in[threadIdx.x];
    if (value <= 0) return;
    auto active = cg::coalesced_threads();
    int first = active.thread_rank() == 0 ? atomicAdd(count, active.size()) : 0;
    out[active.shfl(first, 0) + active.thread_rank()] = value;
}

__global__ void whole_grid(float* values) {
    auto grid = cg::this_grid();
    values[grid.thread_rank()] *= 2;
    grid.sync();
    values[grid.thread_rank()] += values[0];
}
