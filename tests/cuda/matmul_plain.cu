// examples/kernels/matmul.cu with CUDA's own intrinsics and inline PTX, to be timed against it.
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

constexpr int TILE = 128, DEPTH = 32;
constexpr int TILE_BYTES = TILE * DEPTH * sizeof(half);

// Where 16 bytes of a tile's row lie. Swizzling them keeps the rows that are read together in different banks.
__device__ __forceinline__ int place(int row, int chunk) { return row * 64 + (chunk ^ (row >> 1 & 3)) * 16; }

__device__ __forceinline__ void fetch(char* tile, const half* rows, int k) {
    for (int half_of_tile = 0; half_of_tile < 2; half_of_tile++) {
        const int row = half_of_tile * 64 + threadIdx.x / 4, chunk = threadIdx.x % 4;
        __pipeline_memcpy_async(tile + place(row, chunk), rows + row * k + chunk * 8, 16);
    }
}

__device__ __forceinline__ auto fragments(const char* tile, int row, int chunk) {
    uint4 loaded;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
        : "=r"(loaded.x), "=r"(loaded.y), "=r"(loaded.z), "=r"(loaded.w)
        : "r"(unsigned(__cvta_generic_to_shared(tile + place(row, chunk)))));
    return loaded;
}

// c = a * transpose(b), all row-major. A block of 256 threads computes 128 by 128 elements, and `k` is a multiple of 32.
extern "C" __global__ void __launch_bounds__(256) matmul(const half* a, const half* b, float* c, int n, int k) {
    __shared__ __align__(128) char stages[4 * TILE_BYTES];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const int top = warp / 4 * 64, left = warp % 4 * 32;
    a += blockIdx.y * TILE * k;
    b += blockIdx.x * TILE * k;
    const auto start_stage = [&](int step) {
        char* const stage = stages + step % 2 * 2 * TILE_BYTES;
        fetch(stage, a + step * DEPTH, k);
        fetch(stage + TILE_BYTES, b + step * DEPTH, k);
        __pipeline_commit();
    };

    float4 sums[4][4] = {};
    start_stage(0);
    for (int step = 0; step < k / DEPTH; step++) {
        __pipeline_wait_prior(0);
        __syncthreads();
        if (step + 1 < k / DEPTH) start_stage(step + 1);
        const char* const stage = stages + step % 2 * 2 * TILE_BYTES;
#pragma unroll
        for (int chunk = 0; chunk < 4; chunk += 2) {
            uint4 columns[2];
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
                    float4& sum = sums[i][j];
                    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                        : "+f"(sum.x), "+f"(sum.y), "+f"(sum.z), "+f"(sum.w)
                        : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(j % 2 ? b2 : b0), "r"(j % 2 ? b3 : b1));
                }
            }
        }
    }

    c += (blockIdx.y * TILE + top + lane / 4) * n + blockIdx.x * TILE + left + lane % 4 * 2;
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
