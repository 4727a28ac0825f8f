; The low half of the bits of a sum is stored, and not the sum as an integer.
; sm: 90
; in: u32 0x3fc00001
; out: u16 1
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x = load float, ptr %in
  call void asm sideeffect "{ .reg .b32 sum; add.rn.f32 sum, $1, $1; st.b16 [$0], sum; }", "l,f,~{memory}"(ptr %out, float %x)
  ret void
}
