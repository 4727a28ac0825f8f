#include <cub/block/block_histogram.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

__global__ void histogram(const unsigned char* in, unsigned* bins) {
    using Histogram = cub::BlockHistogram<unsigned char, 128, 4, 256, cub::BLOCK_HISTO_ATOMIC>;
    __shared__ Histogram::TempStorage storage;
    __shared__ unsigned counts[256];
    unsigned char items[4];
    for (int i = 0; i < 4; i++) items[i] = in[blockIdx.x * 512 + threadIdx.x * 4 + i];
    Histogram(storage).Histogram(items, counts);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += 128) atomicAdd(&bins[bin], counts[bin]);
}

__global__ void sum(const float* in, float* total) {
    using Reduce = cub::BlockReduce<float, 256>;
    __shared__ Reduce::TempStorage storage;
    float own = Reduce(storage).Sum(in[blockIdx.x * 256 + threadIdx.x]);
    if (threadIdx.x == 0) atomicAdd(total, own);
}

__global__ void scan(long long* values) {
    using Scan = cub::BlockScan<long long, 128>;
    __shared__ Scan::TempStorage storage;
    Scan(storage).ExclusiveSum(values[threadIdx.x], values[threadIdx.x]);
}
