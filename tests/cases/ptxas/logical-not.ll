; A funnel shift of a logical complement leaves its other word alone.
; sm: 90
; in: u32 1 3 1
; out: u32 0xc0001
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %c.at = getelementptr i32, ptr %in, i32 2
  %c = load i32, ptr %c.at
  %zero = add i32 %a, -1
  %not = call i32 asm "cnot.b32 $0, $1;", "=r,r"(i32 %zero)
  %shifted = call i32 asm "shf.l.wrap.b32 $0, $1, $2, 18;", "=r,r,r"(i32 %not, i32 %b)
  %r = add i32 %shifted, %c
  store i32 %r, ptr %out
  ret void
}
