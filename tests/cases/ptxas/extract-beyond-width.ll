; A signed field at a constant position past the width repeats the top bit.
; sm: 90
; in: u32 5
; out: u32 0
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %r = call i32 asm "bfe.s32 $0, $1, 40, 9;", "=r,r"(i32 %a)
  store i32 %r, ptr %out
  ret void
}
