; A field whose constant length passes the width reaches the top bit.
; sm: 90
; in: u32 0 0xffffffff
; out: u32 63
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %r = call i32 asm "bfi.b32 $0, $1, $2, 6, 49;", "=r,r,r"(i32 %a, i32 %b)
  store i32 %r, ptr %out
  ret void
}
