; Under a branch on a word being 4, its upper half is zero.
; sm: 90
; in: u32 4 10
; out: u32 10
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %a = load i32, ptr %in
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %r = call i32 asm "{ .reg .pred p; .reg .b16 low, high; mov.b32 $0, 0; setp.ne.b32 p, $1, 4; @p bra done; mov.b32 {low, high}, $1; cvt.u32.u16 $0, high; add.s32 $0, $0, $2; done: }", "=&r,r,r"(i32 %a, i32 %b)
  store i32 %r, ptr %out
  ret void
}
