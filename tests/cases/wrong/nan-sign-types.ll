; Each sign operation keeps the other bits of a NaN, in every type, in vectors, and under a mode that flushes.
; sm: 60 80 90
; in: u64 0xfff0000000000123 | u32 0xffc00456 0x00000001 | u16 0xfd01 0x7e23 0xff81 0x7fc5
; out: u64 0x7ff0000000000123 0xfff0000000000123 | u32 0x7fc00456 0x80000001 0x7fc00456 | u16 0x7d01 0xfe23 0x7f81 0x7fc5 0x7d01 0xff81
target triple = "nvptx64-nvidia-cuda"

declare double @llvm.fabs.f64(double)
declare float @llvm.copysign.f32(float, float)
declare half @llvm.copysign.f16(half, half)
declare <2 x bfloat> @llvm.fabs.v2bf16(<2 x bfloat>)

define ptx_kernel void @k(ptr %out, ptr %in) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %d.at = getelementptr i8, ptr %in, i32 0
  %d = load double, ptr %d.at
  %f.at = getelementptr i8, ptr %in, i32 8
  %f = load <2 x float>, ptr %f.at
  %h.at = getelementptr i8, ptr %in, i32 16
  %h = load <2 x half>, ptr %h.at
  %b.at = getelementptr i8, ptr %in, i32 20
  %b = load <2 x bfloat>, ptr %b.at
  %d.abs = call double @llvm.fabs.f64(double %d)
  %d.abs.to = getelementptr i8, ptr %out, i32 0
  store double %d.abs, ptr %d.abs.to
  %d.back = fneg double %d.abs
  %d.back.to = getelementptr i8, ptr %out, i32 8
  store double %d.back, ptr %d.back.to
  %f.neg = fneg <2 x float> %f
  %f.neg.to = getelementptr i8, ptr %out, i32 16
  store <2 x float> %f.neg, ptr %f.neg.to
  %f0 = extractelement <2 x float> %f, i32 0
  %f1 = extractelement <2 x float> %f, i32 1
  %f.copied = call float @llvm.copysign.f32(float %f0, float %f1)
  %f.copied.to = getelementptr i8, ptr %out, i32 24
  store float %f.copied, ptr %f.copied.to
  %h.neg = fneg <2 x half> %h
  %h.neg.to = getelementptr i8, ptr %out, i32 28
  store <2 x half> %h.neg, ptr %h.neg.to
  %b.abs = call <2 x bfloat> @llvm.fabs.v2bf16(<2 x bfloat> %b)
  %b.abs.to = getelementptr i8, ptr %out, i32 32
  store <2 x bfloat> %b.abs, ptr %b.abs.to
  %h0 = extractelement <2 x half> %h, i32 0
  %h1 = extractelement <2 x half> %h, i32 1
  %h.copied = call half @llvm.copysign.f16(half %h0, half %h1)
  %h.copied.to = getelementptr i8, ptr %out, i32 36
  store half %h.copied, ptr %h.copied.to
  %b0 = extractelement <2 x bfloat> %b.abs, i32 0
  %b.neg = fneg bfloat %b0
  %b.neg.to = getelementptr i8, ptr %out, i32 38
  store bfloat %b.neg, ptr %b.neg.to
  ret void
}
