// The product of matmul.cu on the tensor memory of sm_100a.
// It has never run: no Blackwell GPU was at hand. A test compiles it with clang and nvcc, and assembles it with ptxas.
#include <cuda_fp16.h>
#include <ptxshim.cuh>

using namespace ptxshim;

constexpr int TILE = 128, DEPTH = 64, CTA_GROUP = 1;
constexpr int TILE_BYTES = TILE * DEPTH * sizeof(half);
// A tile is made of core matrices of 8 rows of 16 bytes. These are the distances between two along k, and along m or n.
constexpr int LEADING = 128, STRIDE = 8 * DEPTH * sizeof(half);

// Each thread copies one row.
__device__ __forceinline__ void fetch(char* tile, const half* rows, int k) {
    const int row = thread_idx_x();
    for (int chunk = 0; chunk < DEPTH / 8; chunk++) {
        cp_async_bypass_l1(tile + row / 8 * STRIDE + chunk * LEADING + row % 8 * 16, rows + size_t(row) * k + chunk * 8);
    }
}

// Orders the `tcgen05` operations of all threads across a barrier of the block.
__device__ __forceinline__ void sync_tensor_memory() {
    tcgen05_fence_before_thread_sync();
    sync_threads();
    tcgen05_fence_after_thread_sync();
}

// c = a * transpose(b), all row-major. A block of 128 threads computes 128 by 128 elements, and `k` is a positive multiple of 64.
extern "C" __global__ void __launch_bounds__(TILE) matmul(const half* a, const half* b, float* c, int n, int k) {
    __shared__ __align__(128) char left[TILE_BYTES], right[TILE_BYTES];
    __shared__ u64 multiplied;
    __shared__ u32 allocation;
    const int thread = thread_idx_x(), warp = thread / 32;
    const size_t first_row = block_idx_y() * TILE, first_column = block_idx_x() * TILE;

    if (warp == 0) {
        tcgen05_alloc<CTA_GROUP>(&allocation, TILE);
        tcgen05_relinquish_alloc_permit<CTA_GROUP>();
    }
    if (thread == 0) mbarrier_init(&multiplied, 1);
    sync_tensor_memory();
    const u32 sums = allocation;

    const u32 operand = tcgen05_operand<Element::f16>(false, false);
    const u32 instruction = tcgen05_instruction<Sums::f32>(TILE, TILE, operand, operand);
    for (int step = 0; step < k / DEPTH; step++) {
        fetch(left, a + first_row * k + step * DEPTH, k);
        fetch(right, b + first_column * k + step * DEPTH, k);
        cp_async_wait_all();
        fence_proxy_async();
        sync_tensor_memory();
        if (thread == 0) {
            // One product takes 16 elements along k, which are two core matrices.
#pragma unroll
            for (int part = 0; part < DEPTH / 16; part++) {
                const u64 from_left = tcgen05_descriptor<Swizzle::none>(left + 2 * part * LEADING, LEADING, STRIDE);
                const u64 from_right = tcgen05_descriptor<Swizzle::none>(right + 2 * part * LEADING, LEADING, STRIDE);
                tcgen05_mma_f16<CTA_GROUP, Collector::discard>(sums, from_left, from_right, instruction, step + part > 0);
            }
            tcgen05_commit<CTA_GROUP>(&multiplied);
        }
        mbarrier_wait_parity(&multiplied, step % 2);
    }

    // A row of the result is a lane of tensor memory, and so belongs to one thread.
    sync_tensor_memory();
    float* const row = c + (first_row + thread) * n + first_column;
    for (int column = 0; column < TILE; column += 32) {
        const auto values = tcgen05_ld_32x32b_x32<Packing::none>(tcgen05_address(sums, 32 * warp, column));
        tcgen05_wait_ld();
#pragma unroll
        for (int i = 0; i < 32; i++) row[column + i] = bit_cast<float>(values[i]);
    }
    sync_tensor_memory();
    if (warp == 0) tcgen05_dealloc<CTA_GROUP>(sums, TILE);
}
