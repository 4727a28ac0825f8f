; An atomic addition keeps subnormals, and a large addend still rounds as usual.
; sm: 60 90
; in: u32 3 4 | f32 1.5
; out: u32 7 | f32 1.5 | u32 3
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %first = load float, ptr %in
  %second.at = getelementptr float, ptr %in, i32 1
  %second = load float, ptr %second.at
  %large.at = getelementptr float, ptr %in, i32 2
  %large = load float, ptr %large.at
  %other = getelementptr float, ptr %out, i32 1
  %a = atomicrmw fadd ptr %out, float %first monotonic
  %b = atomicrmw fadd ptr %out, float %second monotonic
  %c = atomicrmw fadd ptr %other, float %first monotonic
  %d = atomicrmw fadd ptr %other, float %large acq_rel
  %old = getelementptr float, ptr %out, i32 2
  store float %d, ptr %old
  ret void
}
