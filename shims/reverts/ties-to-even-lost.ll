; Rounds to the nearest integer with the intrinsics that break a tie toward the even one.
; Right outcome: cvt.rni after optimization. The plain llvm.round turns 2.5 into 3 instead of 2.
target triple = "nvptx64-nvidia-cuda"

declare float @llvm.nvvm.round.f(float)
declare double @llvm.nvvm.round.d(double)

define ptx_kernel void @nearest(ptr addrspace(1) %single, ptr addrspace(1) %double, float %x, double %y) {
  %near_x = call float @llvm.nvvm.round.f(float %x)
  store float %near_x, ptr addrspace(1) %single, align 4
  %near_y = call double @llvm.nvvm.round.d(double %y)
  store double %near_y, ptr addrspace(1) %double, align 8
  ret void
}
