; PTX has no instruction for a sine and a cosine at once.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `turn`
; STDERR: libdevice
; STDERR: [missing-math]

declare { double, double } @llvm.sincos.f64(double)

define ptx_kernel void @turn(ptr addrspace(1) %out, double %angle) {
  %both = call { double, double } @llvm.sincos.f64(double %angle)
  store { double, double } %both, ptr addrspace(1) %out
  ret void
}
