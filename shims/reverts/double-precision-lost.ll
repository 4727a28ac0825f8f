; Asks for a correctly rounded root and quotient of doubles, in a function that otherwise allows fast math.
target triple = "nvptx64-nvidia-cuda"

declare double @llvm.nvvm.sqrt.rn.d(double)
declare double @llvm.nvvm.div.rn.d(double, double)

define ptx_kernel void @normalise(ptr addrspace(1) %out, double %x, double %square) "unsafe-fp-math"="true" {
  %length = call double @llvm.nvvm.sqrt.rn.d(double %square)
  %unit = call double @llvm.nvvm.div.rn.d(double %x, double %length)
  store double %unit, ptr addrspace(1) %out
  ret void
}
