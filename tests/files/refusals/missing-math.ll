; PTX has no instruction for a double-precision power.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `power`
; STDERR: libdevice
; STDERR: [missing-math]

declare double @llvm.pow.f64(double, double)

define ptx_kernel void @power(ptr addrspace(1) %out, double %x, double %y) {
  %power = call double @llvm.pow.f64(double %x, double %y)
  store double %power, ptr addrspace(1) %out
  ret void
}
