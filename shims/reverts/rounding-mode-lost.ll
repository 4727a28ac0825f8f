; Converts integers to floating point, rounding toward zero. Rounded to nearest, 16777219 becomes 16777220
; instead of 16777218.
target triple = "nvptx64-nvidia-cuda"

declare float @llvm.nvvm.i2f.rz(i32)
declare float @llvm.nvvm.ui2f.rz(i32)
declare float @llvm.nvvm.ll2f.rz(i64)
declare float @llvm.nvvm.ull2f.rz(i64)
declare double @llvm.nvvm.ll2d.rz(i64)
declare double @llvm.nvvm.ull2d.rz(i64)

define ptx_kernel void @lower_bounds(ptr addrspace(1) %out, i32 %i32, i64 %i64) {
  %i2f = call float @llvm.nvvm.i2f.rz(i32 %i32)
  store volatile float %i2f, ptr addrspace(1) %out
  %ui2f = call float @llvm.nvvm.ui2f.rz(i32 %i32)
  store volatile float %ui2f, ptr addrspace(1) %out
  %ll2f = call float @llvm.nvvm.ll2f.rz(i64 %i64)
  store volatile float %ll2f, ptr addrspace(1) %out
  %ull2f = call float @llvm.nvvm.ull2f.rz(i64 %i64)
  store volatile float %ull2f, ptr addrspace(1) %out
  %ll2d = call double @llvm.nvvm.ll2d.rz(i64 %i64)
  store volatile double %ll2d, ptr addrspace(1) %out
  %ull2d = call double @llvm.nvvm.ull2d.rz(i64 %i64)
  store volatile double %ull2d, ptr addrspace(1) %out
  ret void
}
