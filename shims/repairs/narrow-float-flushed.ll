; The denormal mode governs `float` alone.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @add(ptr addrspace(1) %out, ptr addrspace(1) %in) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %a = load half, ptr addrspace(1) %in
  %b = load half, ptr addrspace(1) %out
  %sum = fadd half %a, %b
  store half %sum, ptr addrspace(1) %out
  ret void
}
