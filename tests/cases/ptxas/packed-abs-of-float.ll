; A packed absolute value clears both signs, also in the bits of a positive float.
; sm: 90
; in: u32 0x3f80bc00
; out: u32 0x3f803c00
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %float = bitcast i32 %a to float
  %positive = call float asm "abs.f32 $0, $1;", "=f,f"(float %float)
  %bits = bitcast float %positive to i32
  %r = call i32 asm "abs.f16x2 $0, $1;", "=r,r"(i32 %bits)
  store i32 %r, ptr %out
  ret void
}
