// CUDA's software conversions, which are the reference for the shims of narrow floats. Before Blackwell and on the host,
// none of the narrowing functions here uses a conversion instruction for these formats.
#pragma once
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>
#include <string.h>

#define REFERENCE __host__ __device__ inline

// What the word that conversions.inc converts stands for: an f32, two 16-bit floats, or two narrow floats.
enum Group { FLOAT, HALVES, CODES };

template <class To, class From> REFERENCE To cast(From from) {
    static_assert(sizeof(To) == sizeof(From), "only the type changes");
    To to;
    memcpy((void*)&to, &from, sizeof to);
    return to;
}

// CUDA has no conversion with relu. The ISA's clamps a negative result to +0, and keeps a NaN.
REFERENCE float plain(float x) { return x; }
REFERENCE float relu(float x) { return x <= 0 ? 0.f : x; }

REFERENCE float from_f16(unsigned bits) { return __half2float(cast<__half>((unsigned short)bits)); }
REFERENCE float from_bf16(unsigned bits) { return cast<float>(bits << 16); }

// This is the software path of `__nv_cvt_float_to_fp8`, which itself takes the instruction from sm_89 on.
REFERENCE unsigned to_fp8(float x, __nv_fp8_interpretation_t format) {
    return __nv_cvt_double_to_fp8(x == x ? x : cast<double>(0x7fffffffffffffffull), __NV_SATFINITE, format);
}

REFERENCE unsigned to_e2m1(float x) { return __nv_cvt_float_to_fp4(x, __NV_E2M1, cudaRoundNearest); }
REFERENCE unsigned to_e2m3(float x) { return __nv_cvt_float_to_fp6(x, __NV_E2M3, cudaRoundNearest); }
REFERENCE unsigned to_e3m2(float x) { return __nv_cvt_float_to_fp6(x, __NV_E3M2, cudaRoundNearest); }
REFERENCE unsigned to_e4m3(float x) { return to_fp8(x, __NV_E4M3); }
REFERENCE unsigned to_e5m2(float x) { return to_fp8(x, __NV_E5M2); }

REFERENCE unsigned from_e2m1(unsigned pair) { return cast<unsigned>(__nv_cvt_fp4x2_to_halfraw2(pair, __NV_E2M1)); }
REFERENCE unsigned from_e2m3(unsigned pair) { return cast<unsigned>(__nv_cvt_fp6x2_to_halfraw2(pair, __NV_E2M3)); }
REFERENCE unsigned from_e3m2(unsigned pair) { return cast<unsigned>(__nv_cvt_fp6x2_to_halfraw2(pair, __NV_E3M2)); }
REFERENCE unsigned from_e4m3(unsigned pair) { return cast<unsigned>(__nv_cvt_fp8x2_to_halfraw2(pair, __NV_E4M3)); }
REFERENCE unsigned from_e5m2(unsigned pair) { return cast<unsigned>(__nv_cvt_fp8x2_to_halfraw2(pair, __NV_E5M2)); }

REFERENCE unsigned relu_of_halves(unsigned pair) {
    return (from_f16(pair) <= 0 ? 0 : pair & 0xffff) | (from_f16(pair >> 16) <= 0 ? 0 : pair & 0xffff0000);
}

// Gives every NaN of a pair the same bits, since the ISA does not fix a payload.
template <class Pair> REFERENCE unsigned settled(Pair pair, unsigned infinity) {
    const unsigned low = cast<unsigned>(pair) & 0xffff, high = cast<unsigned>(pair) >> 16;
    return ((low & 0x7fff) > infinity ? 0x7fff : low) | ((high & 0x7fff) > infinity ? 0x7fff : high) << 16;
}
