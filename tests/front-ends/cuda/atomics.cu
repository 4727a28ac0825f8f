#include <cuda/atomic>

__device__ unsigned finished;

__global__ void legacy(int* ints, unsigned long long* longs, float* floats, double* doubles) {
    int old = atomicAdd(ints, 1);
    atomicMax(ints + 1, old);
    atomicCAS(ints + 2, old, 7);
    atomicExch(longs, atomicOr(longs + 1, 4ull));
    atomicAdd(floats, 1.5f);
    atomicAdd(doubles, 2.5);
    atomicAdd_block(ints + 3, 1);
    atomicAdd_system(ints + 4, 1);
    __threadfence();
    if (atomicInc(&finished, gridDim.x) == gridDim.x - 1) ints[5] = 1;
}

__global__ void publish(int* data, int* flag) {
    cuda::atomic_ref<int, cuda::thread_scope_device> ready(*flag);
    if (blockIdx.x == 0) {
        *data = 42;
        ready.store(1, cuda::memory_order_release);
    } else if (ready.load(cuda::memory_order_acquire)) {
        data[blockIdx.x] = *data;
    }
}
