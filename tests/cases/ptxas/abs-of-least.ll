; The absolute value of the least integer is negative.
; sm: 90
; in: u32 0x80000000 1 2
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
  %abs = call i32 asm "abs.s32 $0, $1;", "=r,r"(i32 %a)
  %negative = icmp slt i32 %abs, 0
  %r = select i1 %negative, i32 %b, i32 %c
  store i32 %r, ptr %out
  ret void
}
