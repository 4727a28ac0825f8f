; Standard input, bitcode, and text with a byte order mark and CRLF all give the same kernel.
; RUN: ptxshim lower - --toolchain local --sm 80 < %s
; STDOUT: .entry square(
; STDOUT: mul.lo.s32

; RUN: ptxshim lower %s --toolchain local --sm 80 --emit bc | ptxshim lower - --toolchain local --sm 80
; STDOUT: .entry square(
; STDOUT: mul.lo.s32

; RUN: { printf '\357\273\277'; awk '{ print $0 "\r" }' %s; } | ptxshim lower - --toolchain local --sm 80
; STDOUT: .entry square(
; STDOUT: mul.lo.s32

define ptx_kernel void @square(ptr addrspace(1) %out, i32 %x) {
  %square = mul i32 %x, %x
  store i32 %square, ptr addrspace(1) %out
  ret void
}
