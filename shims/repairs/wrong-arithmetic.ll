; A remainder that is taken from a rounded quotient is not exact.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @wrap(ptr addrspace(1) %out, float %a, float %b) {
  %rest = frem float %a, %b
  store float %rest, ptr addrspace(1) %out, align 4
  ret void
}
