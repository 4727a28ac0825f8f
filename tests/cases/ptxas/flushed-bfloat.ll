; A conversion that flushes reads a bfloat as a bfloat, and a subnormal one as zero.
; sm: 80
; in: u16 0x4040 0x8001
; out: u32 0x40400000 0x80000000
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %a.at = getelementptr i16, ptr %in, i32 0
  %a = load i16, ptr %a.at
  %a.wide = call float asm "cvt.ftz.f32.bf16 $0, $1;", "=f,h"(i16 %a)
  %a.to = getelementptr float, ptr %out, i32 0
  store float %a.wide, ptr %a.to
  %b.at = getelementptr i16, ptr %in, i32 1
  %b = load i16, ptr %b.at
  %b.wide = call float asm "cvt.ftz.f32.bf16 $0, $1;", "=f,h"(i16 %b)
  %b.to = getelementptr float, ptr %out, i32 1
  store float %b.wide, ptr %b.to
  ret void
}
