; An arithmetic shift of a number that is known to be negative brings in ones.
; sm: 90
; in: u32 5 0xffffffff
; out: u32 0xf0000000
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %negative = or i32 %a, -2147483648
  %shifted = call i32 asm "shr.s32 $0, $1, 3;", "=r,r"(i32 %negative)
  %r = and i32 %shifted, -268435456
  store i32 %r, ptr %out
  ret void
}
