; PTX has no exact sine, and without ptxas there is no libdevice to take one from.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `turn`
; STDERR: libdevice
; STDERR: [undefined-function]

declare { double, double } @llvm.sincos.f64(double)

define ptx_kernel void @turn(ptr addrspace(1) %out, double %angle) {
  %both = call { double, double } @llvm.sincos.f64(double %angle)
  store { double, double } %both, ptr addrspace(1) %out
  ret void
}
