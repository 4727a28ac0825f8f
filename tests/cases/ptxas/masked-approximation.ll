; A mask applies to the bits of a 16-bit approximation.
; sm: 90
; in: u32 0
; out: u32 0x0c00
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %half = trunc i32 %a to i16
  %one = call i16 asm "ex2.approx.f16 $0, $1;", "=h,h"(i16 %half)
  %masked = and i16 %one, 4080
  %r = zext i16 %masked to i32
  store i32 %r, ptr %out
  ret void
}
