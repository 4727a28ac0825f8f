; A 16-bit minimum equals its bound if the other operand is greater.
; sm: 90
; in: u32 32 1 2
; out: u32 1
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %c.at = getelementptr i32, ptr %in, i32 2
  %c = load i32, ptr %c.at
  %short = trunc i32 %a to i16
  %least = call i16 asm "min.s16 $0, $1, 4;", "=h,h"(i16 %short)
  %bound = icmp eq i16 %least, 4
  %r = select i1 %bound, i32 %b, i32 %c
  store i32 %r, ptr %out
  ret void
}
