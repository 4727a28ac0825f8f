// A tiled half-precision matrix product for sm_80 and later. matmul.rs is the same kernel, and tests/cuda/matmul_plain.cu
// the same without ptxshim.
#include <cuda_fp16.h>
#include <ptxshim.cuh>

using ptxshim::bit_cast;

constexpr int TILE = 128, DEPTH = 32;
constexpr int TILE_BYTES = TILE * DEPTH * sizeof(half);

// Where 16 bytes of a tile's row lie. Swizzling them keeps the rows that are read together in different banks.
__device__ __forceinline__ int place(int row, int chunk) { return row * 64 + (chunk ^ (row >> 1 & 3)) * 16; }

__device__ __forceinline__ void fetch(char* tile, const half* rows, int k) {
    for (int half_of_tile = 0; half_of_tile < 2; half_of_tile++) {
        const int row = half_of_tile * 64 + ptxshim::thread_idx_x() / 4, chunk = ptxshim::thread_idx_x() % 4;
        ptxshim::cp_async_bypass_l1(tile + place(row, chunk), rows + row * k + chunk * 8);
    }
}

__device__ __forceinline__ auto fragments(const char* tile, int row, int chunk) {
    return ptxshim::ldmatrix_x4(reinterpret_cast<const ptxshim::u16*>(tile + place(row, chunk)));
}

// c = a * transpose(b), all row-major. A block of 256 threads computes 128 by 128 elements, and `k` is a multiple of 32.
extern "C" __global__ void __launch_bounds__(256) matmul(const half* a, const half* b, float* c, int n, int k) {
    char* const stages = static_cast<char*>(ptxshim::shared_memory<4 * TILE_BYTES>());
    const int lane = ptxshim::thread_idx_x() % 32, warp = ptxshim::thread_idx_x() / 32;
    const int top = warp / 4 * 64, left = warp % 4 * 32;
    a += ptxshim::block_idx_y() * TILE * k;
    b += ptxshim::block_idx_x() * TILE * k;
    const auto start_stage = [&](int step) {
        char* const stage = stages + step % 2 * 2 * TILE_BYTES;
        fetch(stage, a + step * DEPTH, k);
        fetch(stage + TILE_BYTES, b + step * DEPTH, k);
        ptxshim::cp_async_commit_group();
    };

    ptxshim::Floatx4Results sums[4][4] = {};
    start_stage(0);
    for (int step = 0; step < k / DEPTH; step++) {
        ptxshim::cp_async_wait_group<0>();
        ptxshim::sync_threads();
        if (step + 1 < k / DEPTH) start_stage(step + 1);
        const char* const stage = stages + step % 2 * 2 * TILE_BYTES;
#pragma unroll
        for (int chunk = 0; chunk < 4; chunk += 2) {
            ptxshim::U32x4Results columns[2];
#pragma unroll
            for (int j = 0; j < 2; j++) {
                columns[j] = fragments(stage + TILE_BYTES, left + j * 16 + lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2);
            }
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const auto [a0, a1, a2, a3] = fragments(stage, top + i * 16 + lane % 16, chunk + lane / 16);
#pragma unroll
                for (int j = 0; j < 4; j++) {
                    const auto [b0, b1, b2, b3] = columns[j / 2];
                    const auto [c0, c1, c2, c3] = sums[i][j];
                    sums[i][j] = ptxshim::mma_m16n8k16_f16_f32(
                        bit_cast<half2>(a0), bit_cast<half2>(a1), bit_cast<half2>(a2), bit_cast<half2>(a3),
                        bit_cast<half2>(j % 2 ? b2 : b0), bit_cast<half2>(j % 2 ? b3 : b1), c0, c1, c2, c3);
                }
            }
        }
    }

    c += (ptxshim::block_idx_y() * TILE + top + lane / 4) * n + ptxshim::block_idx_x() * TILE + left + lane % 4 * 2;
#pragma unroll
    for (int i = 0; i < 4; i++) {
#pragma unroll
        for (int j = 0; j < 4; j++) {
            const auto [c0, c1, c2, c3] = sums[i][j];
            *reinterpret_cast<float2*>(c + i * 16 * n + j * 8) = {c0, c1};
            *reinterpret_cast<float2*>(c + (i * 16 + 8) * n + j * 8) = {c2, c3};
        }
    }
}
