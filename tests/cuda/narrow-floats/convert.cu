// Writes what each shim gives for each word, in the order of expected.cpp. There is one thread for each word.
#include "reference.h"
#include <ptxshim.cuh>

extern "C" __global__ void convert(const unsigned* groups, const unsigned* words, const unsigned* starts, unsigned* results) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, group = groups[thread], word = words[thread];
    results += starts[thread];
#define CHECK(shim, reference) *results++ = shim;
#include "conversions.inc"
}
