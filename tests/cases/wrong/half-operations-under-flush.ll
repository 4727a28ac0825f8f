; Under the denormal mode for float, each operation on half keeps its subnormal operands and results.
; sm: 60 80 90
; in: u16 2 6 0x4000 0x4000 4
; out: u16 4 12 8 0x8004 3 14 6 2 0x3c00 0x1000 1 0
target triple = "nvptx64-nvidia-cuda"

declare half @llvm.fma.f16(half, half, half)
declare half @llvm.maxnum.f16(half, half)
declare half @llvm.minimum.f16(half, half)
declare half @llvm.ceil.f16(half)
declare half @llvm.sqrt.f16(half)

define ptx_kernel void @k(ptr %out, ptr %in) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v.at = getelementptr i8, ptr %in, i32 0
  %v = load <2 x half>, ptr %v.at
  %two.at = getelementptr i8, ptr %in, i32 4
  %two = load <2 x half>, ptr %two.at
  %square.at = getelementptr i8, ptr %in, i32 8
  %square = load half, ptr %square.at
  %product = fmul <2 x half> %v, %two
  %product.to = getelementptr i8, ptr %out, i32 0
  store <2 x half> %product, ptr %product.to
  %a = extractelement <2 x half> %v, i32 0
  %b = extractelement <2 x half> %v, i32 1
  %t = extractelement <2 x half> %two, i32 0
  %sum = fadd half %a, %b
  %sum.to = getelementptr i8, ptr %out, i32 4
  store half %sum, ptr %sum.to
  %difference = fsub half %a, %b
  %difference.to = getelementptr i8, ptr %out, i32 6
  store half %difference, ptr %difference.to
  %quotient = fdiv half %b, %t
  %quotient.to = getelementptr i8, ptr %out, i32 8
  store half %quotient, ptr %quotient.to
  %fused = call half @llvm.fma.f16(half %b, half %t, half %a)
  %fused.to = getelementptr i8, ptr %out, i32 10
  store half %fused, ptr %fused.to
  %larger = call half @llvm.maxnum.f16(half %a, half %b)
  %larger.to = getelementptr i8, ptr %out, i32 12
  store half %larger, ptr %larger.to
  %smaller = call half @llvm.minimum.f16(half %a, half %b)
  %smaller.to = getelementptr i8, ptr %out, i32 14
  store half %smaller, ptr %smaller.to
  %ceiling = call half @llvm.ceil.f16(half %a)
  %ceiling.to = getelementptr i8, ptr %out, i32 16
  store half %ceiling, ptr %ceiling.to
  %root = call half @llvm.sqrt.f16(half %square)
  %root.to = getelementptr i8, ptr %out, i32 18
  store half %root, ptr %root.to
  %is.less = fcmp olt half %a, %b
  %less = zext i1 %is.less to i16
  %less.to = getelementptr i8, ptr %out, i32 20
  store i16 %less, ptr %less.to
  %is.equal = fcmp ueq half %a, %b
  %equal = zext i1 %is.equal to i16
  %equal.to = getelementptr i8, ptr %out, i32 22
  store i16 %equal, ptr %equal.to
  ret void
}
