; A maximum that keeps a NaN is followed by one that drops it.
; sm: 90
; in: u32 0x7fc07fc0 0x40004000
; out: u32 0
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %r = call i32 asm "{ .reg .b32 pair; .reg .b16 low, high, zero; max.NaN.bf16x2 pair, $1, $2; mov.b32 {low, high}, pair; mov.b16 zero, 0; max.bf16 low, low, zero; max.bf16 high, high, zero; mov.b32 $0, {low, high}; }", "=r,r,r"(i32 %a, i32 %b)
  store i32 %r, ptr %out
  ret void
}
