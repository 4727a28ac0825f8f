; Asks for a product, a sum and a quotient that are each rounded, in a function that otherwise allows fast math.
target triple = "nvptx64-nvidia-cuda"

declare float @llvm.nvvm.mul.rn.f(float, float)
declare float @llvm.nvvm.add.rn.f(float, float)
declare float @llvm.nvvm.div.rn.f(float, float)

define ptx_kernel void @exact_steps(ptr addrspace(1) %out, float %a, float %x, float %y) "unsafe-fp-math"="true" {
  %product = call float @llvm.nvvm.mul.rn.f(float %a, float %x)
  %sum = call float @llvm.nvvm.add.rn.f(float %product, float %y)
  %quotient = call float @llvm.nvvm.div.rn.f(float %sum, float %a)
  store float %quotient, ptr addrspace(1) %out
  ret void
}
