; The square of a multiple of 2^17 has no bit set.
; sm: 90
; in: u32 3
; out: u32 0
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %high = shl i32 %a, 22
  %even = or i32 %high, 131072
  %square = call i32 asm "mul.lo.s32 $0, $1, $1;", "=r,r"(i32 %even)
  %r = and i32 %square, 7
  store i32 %r, ptr %out
  ret void
}
