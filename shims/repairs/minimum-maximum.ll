; PTX has no maximum of doubles that keeps a NaN, so there must be a test for one.
target triple = "nvptx64-nvidia-cuda"

declare double @llvm.maximum.f64(double, double)

define ptx_kernel void @larger(ptr addrspace(1) %out, double %a, double %b) {
  %larger = call double @llvm.maximum.f64(double %a, double %b)
  store double %larger, ptr addrspace(1) %out, align 8
  ret void
}
