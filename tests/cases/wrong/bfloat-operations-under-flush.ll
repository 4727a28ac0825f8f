; Under the denormal mode for float, each operation on bfloat keeps its subnormal operands and results.
; sm: 60 80 90
; in: u16 2 6 0x4000 0x4000 2
; out: u16 4 12 8 0x8004 3 14 6 2 0x3f80 0x1e80 1 0
target triple = "nvptx64-nvidia-cuda"

declare bfloat @llvm.fma.bf16(bfloat, bfloat, bfloat)
declare bfloat @llvm.maxnum.bf16(bfloat, bfloat)
declare bfloat @llvm.minimum.bf16(bfloat, bfloat)
declare bfloat @llvm.ceil.bf16(bfloat)
declare bfloat @llvm.sqrt.bf16(bfloat)

define ptx_kernel void @k(ptr %out, ptr %in) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %v.at = getelementptr i8, ptr %in, i32 0
  %v = load <2 x bfloat>, ptr %v.at
  %two.at = getelementptr i8, ptr %in, i32 4
  %two = load <2 x bfloat>, ptr %two.at
  %square.at = getelementptr i8, ptr %in, i32 8
  %square = load bfloat, ptr %square.at
  %product = fmul <2 x bfloat> %v, %two
  %product.to = getelementptr i8, ptr %out, i32 0
  store <2 x bfloat> %product, ptr %product.to
  %a = extractelement <2 x bfloat> %v, i32 0
  %b = extractelement <2 x bfloat> %v, i32 1
  %t = extractelement <2 x bfloat> %two, i32 0
  %sum = fadd bfloat %a, %b
  %sum.to = getelementptr i8, ptr %out, i32 4
  store bfloat %sum, ptr %sum.to
  %difference = fsub bfloat %a, %b
  %difference.to = getelementptr i8, ptr %out, i32 6
  store bfloat %difference, ptr %difference.to
  %quotient = fdiv bfloat %b, %t
  %quotient.to = getelementptr i8, ptr %out, i32 8
  store bfloat %quotient, ptr %quotient.to
  %fused = call bfloat @llvm.fma.bf16(bfloat %b, bfloat %t, bfloat %a)
  %fused.to = getelementptr i8, ptr %out, i32 10
  store bfloat %fused, ptr %fused.to
  %larger = call bfloat @llvm.maxnum.bf16(bfloat %a, bfloat %b)
  %larger.to = getelementptr i8, ptr %out, i32 12
  store bfloat %larger, ptr %larger.to
  %smaller = call bfloat @llvm.minimum.bf16(bfloat %a, bfloat %b)
  %smaller.to = getelementptr i8, ptr %out, i32 14
  store bfloat %smaller, ptr %smaller.to
  %ceiling = call bfloat @llvm.ceil.bf16(bfloat %a)
  %ceiling.to = getelementptr i8, ptr %out, i32 16
  store bfloat %ceiling, ptr %ceiling.to
  %root = call bfloat @llvm.sqrt.bf16(bfloat %square)
  %root.to = getelementptr i8, ptr %out, i32 18
  store bfloat %root, ptr %root.to
  %is.less = fcmp olt bfloat %a, %b
  %less = zext i1 %is.less to i16
  %less.to = getelementptr i8, ptr %out, i32 20
  store i16 %less, ptr %less.to
  %is.equal = fcmp ueq bfloat %a, %b
  %equal = zext i1 %is.equal to i16
  %equal.to = getelementptr i8, ptr %out, i32 22
  store i16 %equal, ptr %equal.to
  ret void
}
