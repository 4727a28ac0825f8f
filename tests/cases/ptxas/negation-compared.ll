; The 16-bit negation of -32768 wraps, and is then less than zero.
; sm: 90
; in: s16 -32768 0
; out: u32 1
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x = load i16, ptr %in
  %y.at = getelementptr i16, ptr %in, i32 1
  %y = load i16, ptr %y.at
  %negated = call i16 asm "neg.s16 $0, $1;", "=h,h"(i16 %x)
  %less = icmp slt i16 %negated, %y
  %r = zext i1 %less to i32
  store i32 %r, ptr %out
  ret void
}
