; The GPU has no instruction for the sine of a double.
target triple = "nvptx64-nvidia-cuda"

declare double @llvm.sin.f64(double)

define ptx_kernel void @wave(ptr addrspace(1) %out, double %angle) {
  %sine = call double @llvm.sin.f64(double %angle)
  store double %sine, ptr addrspace(1) %out, align 8
  ret void
}
