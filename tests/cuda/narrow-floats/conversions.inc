// Every conversion of a narrow float, as statements on `group` and `word`. The includer defines CHECK(shim, reference).

#define FORMATS(each) each(e2m1, 4, 0xffff) each(e2m3, 8, 0x3f3f) each(e3m2, 8, 0x3f3f) each(e4m3, 8, 0xffff) each(e5m2, 8, 0xffff)
#define SCALES(each)                                                                              \
    each(rz, cudaRoundZero, saturate, __NV_SATFINITE) each(rz, cudaRoundZero, nan, __NV_NOSAT)    \
    each(rp, cudaRoundPosInf, saturate, __NV_SATFINITE) each(rp, cudaRoundPosInf, nan, __NV_NOSAT)
#define BOTH(format, stride, clamp, low, high) (to_##format(clamp(low)) | to_##format(clamp(high)) << stride)

if (group == FLOAT) {
    // An odd factor makes the second operand take every value too.
    const float low = cast<float>(word), high = cast<float>(word * 0x9e3779b1u);
#define FORMAT(format, stride, valid)                                                           \
    CHECK(ptxshim::f32_to_##format(low), to_##format(low))                                      \
    CHECK(ptxshim::f32_to_##format##x2(low, high), BOTH(format, stride, plain, low, high))      \
    CHECK(ptxshim::f32_to_##format##x2_relu(high, low), BOTH(format, stride, relu, high, low))
#define SCALE(mode, rounding, overflow, saturation)                                                                        \
    CHECK(ptxshim::f32_to_ue8m0_##mode<ptxshim::Overflow::overflow>(low), __nv_cvt_float_to_e8m0(low, saturation, rounding)) \
    CHECK(ptxshim::f32_to_ue8m0x2_##mode<ptxshim::Overflow::overflow>(high, low),                                          \
          __nv_cvt_float2_to_e8m0x2((float2{high, low}), saturation, rounding))
    FORMATS(FORMAT) SCALES(SCALE)
#undef FORMAT
#undef SCALE
} else if (group == HALVES) {
#define TYPE(type, Pair, format, stride)                                                                                                     \
    CHECK(ptxshim::type##x2_to_##format##x2(cast<Pair>(word)), BOTH(format, stride, plain, from_##type(word), from_##type(word >> 16)))      \
    CHECK(ptxshim::type##x2_to_##format##x2_relu(cast<Pair>(word)), BOTH(format, stride, relu, from_##type(word), from_##type(word >> 16)))
#define FORMAT(format, stride, valid) TYPE(f16, __half2, format, stride) TYPE(bf16, __nv_bfloat162, format, stride)
#define SCALE(mode, rounding, overflow, saturation)                                                   \
    CHECK(ptxshim::bf16x2_to_ue8m0x2_##mode<ptxshim::Overflow::overflow>(cast<__nv_bfloat162>(word)), \
          __nv_cvt_bfloat162raw_to_e8m0x2(cast<__nv_bfloat162_raw>(word), saturation, rounding))
    FORMATS(FORMAT) SCALES(SCALE)
#undef FORMAT
} else {
#define FORMAT(format, stride, valid)                                                                                 \
    CHECK(settled(ptxshim::format##x2_to_f16x2(word & valid), 0x7c00), settled(from_##format(word & valid), 0x7c00))  \
    CHECK(settled(ptxshim::format##x2_to_f16x2_relu(word & valid), 0x7c00), settled(relu_of_halves(from_##format(word & valid)), 0x7c00))
    FORMATS(FORMAT)
    CHECK(settled(ptxshim::ue8m0x2_to_bf16x2(word), 0x7f80), settled(__nv_cvt_e8m0x2_to_bf162raw(word), 0x7f80))
}
