; The GPU has no instruction that rounds a tie away from zero.
target triple = "nvptx64-nvidia-cuda"

declare i64 @llvm.lround.i64.f64(double)

define ptx_kernel void @nearest(ptr addrspace(1) %out, double %value) {
  %nearest = call i64 @llvm.lround.i64.f64(double %value)
  store i64 %nearest, ptr addrspace(1) %out, align 8
  ret void
}
