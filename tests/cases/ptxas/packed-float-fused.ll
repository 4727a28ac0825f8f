; A packed product and sum without the contract flag round twice. ptxas 12.9 and 13.0 fuse the packed .rn forms into FFMA2, so the PTX must avoid that pair.
; sm: 100
; in: u32 0x3f800800 0x40000000 0x3f800800 0x40400000 0xbf801000 0x3f800000
; out: f32 0 7
; forbid: (?s)mul\.rn\.f32x2.*add\.rn\.f32x2
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x.at = getelementptr <2 x float>, ptr %in, i32 0
  %x = load <2 x float>, ptr %x.at
  %y.at = getelementptr <2 x float>, ptr %in, i32 1
  %y = load <2 x float>, ptr %y.at
  %z.at = getelementptr <2 x float>, ptr %in, i32 2
  %z = load <2 x float>, ptr %z.at
  %p = fmul <2 x float> %x, %y
  %r = fadd <2 x float> %p, %z
  %to1 = getelementptr <2 x float>, ptr %out, i32 0
  store <2 x float> %r, ptr %to1
  ret void
}
