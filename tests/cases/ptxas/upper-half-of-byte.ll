; The upper half of a sign-extended byte holds only its sign.
; sm: 90
; in: s8 -2
; out: s16 -1
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %r = call i16 asm "{ .reg .b32 wide; ld.s8 wide, [$1]; mov.b32 {_, $0}, wide; }", "=h,l,~{memory}"(ptr %in)
  store i16 %r, ptr %out
  ret void
}
