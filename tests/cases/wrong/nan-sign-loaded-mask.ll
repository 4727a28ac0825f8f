; A mask on loaded bits keeps a NaN, also where the result then is a float that feeds arithmetic as well.
; sm: 80
; in: u32 0x7fc00123 0x7fc00456 | f32 1
; out: u32 0xffc00123 0xffc00456
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %i.at = getelementptr i8, ptr %in, i32 0
  %i = load i32, ptr %i.at
  %j.at = getelementptr i8, ptr %in, i32 4
  %j = load i32, ptr %j.at
  %c.at = getelementptr i8, ptr %in, i32 8
  %c = load float, ptr %c.at
  %flipped = xor i32 %i, -2147483648
  %set = or i32 %j, -2147483648
  %x = bitcast i32 %flipped to float
  %y = bitcast i32 %set to float
  %big = fcmp ogt float %c, 0.0
  %twice = fadd float %c, %c
  %p = select i1 %big, float %x, float %twice
  %p.to = getelementptr i8, ptr %out, i32 0
  store float %p, ptr %p.to
  %q = select i1 %big, float %y, float %twice
  %q.to = getelementptr i8, ptr %out, i32 4
  store float %q, ptr %q.to
  ret void
}
