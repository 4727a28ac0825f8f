#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_store.cuh>

// Sorts each run of 512 keys.
extern "C" __global__ void __launch_bounds__(128) sort(const unsigned* in, unsigned* out) {
    using Sort = cub::BlockRadixSort<unsigned, 128, 4>;
    __shared__ Sort::TempStorage storage;
    unsigned keys[4];
    cub::LoadDirectBlocked(threadIdx.x, in + blockIdx.x * 512, keys);
    Sort(storage).Sort(keys);
    cub::StoreDirectBlocked(threadIdx.x, out + blockIdx.x * 512, keys);
}
