; The revert `fma-lost` is off until it is asked for.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT-NOT: fma
; STDOUT: mul.rn.f64
; STDOUT: add.rn.f64

; RUN: ptxshim lower %s --toolchain local --sm 80 --with fma-lost --explain
; STDOUT: fma.rn.f64
; STDERR: revert: fma-lost

; RUN: ptxshim lower %s --toolchain local --sm 80 --with fma-lots
; EXIT: 2
; STDERR: did you mean `fma-lost`?

define ptx_kernel void @horner(ptr addrspace(1) %out, double %x, double %a, double %b) {
  %ax = fmul double %a, %x
  %y = fadd double %ax, %b
  store double %y, ptr addrspace(1) %out
  ret void
}
