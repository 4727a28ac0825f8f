#include <cuda_bf16.h>
#include <mma.h>

using namespace nvcuda::wmma;

template <class T>
__global__ void product(const T* a, const T* b, float* c, int n) {
    fragment<matrix_a, 16, 16, 16, T, row_major> rows;
    fragment<matrix_b, 16, 16, 16, T, col_major> columns;
    fragment<accumulator, 16, 16, 16, float> sums;
    fill_fragment(sums, 0.0f);
    for (int k = 0; k < n; k += 16) {
        load_matrix_sync(rows, a + blockIdx.y * 16 * n + k, n);
        load_matrix_sync(columns, b + blockIdx.x * 16 * n + k, n);
        mma_sync(sums, rows, columns, sums);
    }
    store_matrix_sync(c + blockIdx.y * 16 * n + blockIdx.x * 16, sums, n, mem_row_major);
}

template __global__ void product(const half*, const half*, float*, int);
template __global__ void product(const __nv_bfloat16*, const __nv_bfloat16*, float*, int);

__global__ void scale(half2* values, half2 factor, __nv_bfloat16* narrow) {
    values[threadIdx.x] = __hfma2(values[threadIdx.x], factor, h2exp(factor));
    narrow[threadIdx.x] = __float2bfloat16(__low2float(values[threadIdx.x]));
}
