; The GPU has no runtime library, so 128-bit remainders and conversions must be inline.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT-NOT: .extern
; STDOUT-NOT: call
; STDOUT: .entry remainder(
; STDOUT: bra
; STDOUT: st.global

define ptx_kernel void @remainder(ptr addrspace(1) %out, i128 %a, i128 %b) {
  %remainder = urem i128 %a, %b
  %rounded = uitofp i128 %remainder to double
  store double %rounded, ptr addrspace(1) %out
  ret void
}
