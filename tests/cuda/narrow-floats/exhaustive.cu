// Holds every conversion of a narrow float to CUDA's software, on a GPU, for each of the 2^32 values of its operand.
//
//     ptxshim generate --language cuda
//     nvcc -std=c++17 -O3 -arch=compute_75 -Igenerated/cuda tests/cuda/narrow-floats/exhaustive.cu -o exhaustive && ./exhaustive
//
// With compute_75 every shim is an emulation. A later architecture tests the instructions that it has.
#include "reference.h"
#include <ptxshim.cuh>
#include <stdio.h>

constexpr unsigned MOST_CHECKS = 32, BLOCKS = 1 << 14, THREADS = 256;

struct Tally {
    unsigned long long words, wrong[MOST_CHECKS];
    unsigned checks, example[MOST_CHECKS];
};

template <Group group> __global__ void compare(Tally* tally) {
    unsigned words = 0, check;
    for (unsigned long long next = blockIdx.x * THREADS + threadIdx.x; next >> 32 == 0; next += BLOCKS * THREADS, words++) {
        const unsigned word = next;
        check = 0;
#define CHECK(shim, reference)                                                              \
    if (unsigned(shim) != unsigned(reference)) {                                            \
        atomicAdd(&tally->wrong[check], 1), atomicExch(&tally->example[check], word);       \
    }                                                                                       \
    check++;
#include "conversions.inc"
    }
    atomicAdd(&tally->words, words), atomicExch(&tally->checks, check);
}

template <Group group> bool agrees(const char* operands) {
    Tally tally = {}, *on_device;
    cudaMalloc(&on_device, sizeof tally);
    cudaMemset(on_device, 0, sizeof tally);
    compare<group><<<BLOCKS, THREADS>>>(on_device);
    cudaMemcpy(&tally, on_device, sizeof tally, cudaMemcpyDeviceToHost);
    if (const cudaError_t error = cudaGetLastError()) {
        return printf("%s\n", cudaGetErrorString(error)), false;
    }
    unsigned long long wrong = 0;
    for (unsigned check = 0; check < tally.checks; check++) {
        wrong += tally.wrong[check];
        if (tally.wrong[check]) printf("Conversion %u of %s is wrong for 0x%08x.\n", check, operands, tally.example[check]);
    }
    printf("%u conversions of %s on %llu words: %llu results differ.\n", tally.checks, operands, tally.words, wrong);
    return wrong == 0;
}

int main() {
    const bool results[] = {agrees<FLOAT>("f32"), agrees<HALVES>("f16x2 and bf16x2"), agrees<CODES>("narrow pairs")};
    return !(results[0] && results[1] && results[2]);
}
