; Blackwell's intrinsics for narrow floats and for float reductions, with their results packed and unpacked as kernels do.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @narrow(ptr %out, float %a, float %b, float %c) {
  %first = call i16 @llvm.nvvm.ff.to.e2m1x2.rn.satfinite(float %a, float %b)
  %second = call i16 @llvm.nvvm.ff.to.e2m1x2.rn.relu.satfinite(float %b, float %c)
  %placed = shl i16 %second, 8
  %nibbles = or i16 %first, %placed
  %bytes = call i32 asm "{ .reg .b8 e<4>; cvt.rn.satfinite.e2m1x2.f32 e0, $1, $2; cvt.rn.satfinite.e2m1x2.f32 e1, $2, $3; cvt.rn.satfinite.e2m1x2.f32 e2, $3, $1; cvt.rn.satfinite.e2m1x2.f32 e3, $1, $3; mov.b32 $0, {e0, e1, e2, e3}; }", "=r,f,f,f"(float %a, float %b, float %c)
  %six = call i16 @llvm.nvvm.ff.to.e2m3x2.rn.satfinite(float %a, float %c)
  %scales = call i16 @llvm.nvvm.ff.to.ue8m0x2.rp(float %c, float %b)
  %pair = bitcast float %a to <2 x bfloat>
  %more_scales = call i16 @llvm.nvvm.bf16x2.to.ue8m0x2.rz.satfinite(<2 x bfloat> %pair)
  %v0 = insertelement <4 x i16> poison, i16 %nibbles, i32 0
  %v1 = insertelement <4 x i16> %v0, i16 %six, i32 1
  %v2 = insertelement <4 x i16> %v1, i16 %scales, i32 2
  %v3 = insertelement <4 x i16> %v2, i16 %more_scales, i32 3
  store <4 x i16> %v3, ptr %out
  %next = getelementptr i32, ptr %out, i32 2
  store i32 %bytes, ptr %next
  ret void
}

define ptx_kernel void @widen(ptr %out, ptr %in) {
  %word = load i32, ptr %in
  %shifted = lshr i32 %word, 16
  %high = trunc i32 %shifted to i16
  %four = call <2 x half> @llvm.nvvm.e2m1x2.to.f16x2.rn(i16 %high)
  %padded = and i16 %high, 16191
  %six = call <2 x half> @llvm.nvvm.e3m2x2.to.f16x2.rn.relu(i16 %padded)
  %scales = call <2 x bfloat> @llvm.nvvm.ue8m0x2.to.bf16x2(i16 %high)
  %last = call i32 asm "{ .reg .b8 e<4>; mov.b32 {e0, e1, e2, e3}, $1; cvt.rn.f16x2.e2m1x2 $0, e3; }", "=r,r"(i32 %word)
  store <2 x half> %four, ptr %out
  %to1 = getelementptr i32, ptr %out, i32 1
  store <2 x half> %six, ptr %to1
  %to2 = getelementptr i32, ptr %out, i32 2
  store <2 x bfloat> %scales, ptr %to2
  %to3 = getelementptr i32, ptr %out, i32 3
  store i32 %last, ptr %to3
  ret void
}

define ptx_kernel void @reduce(ptr %values) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr float, ptr %values, i32 %thread
  %value = load float, ptr %own
  %largest = call float @llvm.nvvm.redux.sync.fmax.abs.NaN(float %value, i32 -1)
  %smallest = call float @llvm.nvvm.redux.sync.fmin(float %value, i32 -1)
  %extreme = call float asm "max.abs.f32 $0, $1, $2, $3;", "=f,f,f,f"(float %value, float %smallest, float 1.0)
  %gap = fsub float %largest, %extreme
  store float %gap, ptr %own
  ret void
}
