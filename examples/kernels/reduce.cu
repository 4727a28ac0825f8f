// Adds `count` values to `*total`, with one atomic for each block. A block is a whole number of warps.
#include <ptxshim.cuh>

using namespace ptxshim;

extern "C" __global__ void reduce(const u32* values, u32 count, u32* total) {
    u32* const partial = static_cast<u32*>(shared_memory<128>());
    const u32 thread = thread_idx_x(), index = block_idx_x() * block_dim_x() + thread;
    const u32 of_warp = redux_add_u32(~0u, index < count ? values[index] : 0);
    if (thread % 32 == 0) partial[thread / 32] = of_warp;
    sync_threads();
    if (thread >= 32) return;
    const u32 of_block = redux_add_u32(~0u, thread < block_dim_x() / 32 ? partial[thread] : 0);
    if (thread == 0) atomic_add_u32(total, of_block);
}
