; A conversion to a finite half rounds, clamps large numbers and infinities, and keeps a NaN.
; sm: 75
; in: u32 0x40400000 0xff800000 0x477ff000 0x7fc00000
; out: u16 0x4200 0xfbff 0x7bff 0x7fff
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %a.at = getelementptr float, ptr %in, i32 0
  %a = load float, ptr %a.at
  %a.half = call i16 asm "cvt.rn.satfinite.f16.f32 $0, $1;", "=h,f"(float %a)
  %a.to = getelementptr i16, ptr %out, i32 0
  store i16 %a.half, ptr %a.to
  %b.at = getelementptr float, ptr %in, i32 1
  %b = load float, ptr %b.at
  %b.half = call i16 asm "cvt.rz.satfinite.f16.f32 $0, $1;", "=h,f"(float %b)
  %b.to = getelementptr i16, ptr %out, i32 1
  store i16 %b.half, ptr %b.to
  %c.at = getelementptr float, ptr %in, i32 2
  %c = load float, ptr %c.at
  %c.half = call i16 asm "cvt.rn.satfinite.f16.f32 $0, $1;", "=h,f"(float %c)
  %c.to = getelementptr i16, ptr %out, i32 2
  store i16 %c.half, ptr %c.to
  %d.at = getelementptr float, ptr %in, i32 3
  %d = load float, ptr %d.at
  %d.half = call i16 asm "cvt.rz.satfinite.f16.f32 $0, $1;", "=h,f"(float %d)
  %d.to = getelementptr i16, ptr %out, i32 3
  store i16 %d.half, ptr %d.to
  ret void
}
