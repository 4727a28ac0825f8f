; A signed comparison does not decide the unsigned one of the same operands.
; sm: 90
; in: s32 -1 5
; out: u32 349
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %r = call i32 asm "{ .reg .pred p, q; setp.le.s32 p, $1, $2; @p bra signed; shl.b32 $0, $1, 11; bra done; signed: setp.le.u32 q, $1, $2; @q bra both; or.b32 $0, $2, 345; bra done; both: mul.lo.s32 $0, $1, 8; done: }", "=&r,r,r"(i32 %a, i32 %b)
  store i32 %r, ptr %out
  ret void
}
