; A positive integer selects the first operand, though its bits are those of a NaN.
; sm: 90
; in: u32 1 2
; out: u32 1
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %r = call i32 asm "slct.s32.s32 $0, $1, $2, 2142016040;", "=r,r,r"(i32 %a, i32 %b)
  store i32 %r, ptr %out
  ret void
}
