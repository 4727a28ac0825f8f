; The attributes ask for an approximate division that flushes subnormals.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @ratio(ptr addrspace(1) %out, float %x, float %y) "nvptx-f32ftz"="true" "unsafe-fp-math"="true" {
  %ratio = fdiv float %x, %y
  store float %ratio, ptr addrspace(1) %out, align 4
  ret void
}
