; The header names the target, and a missing ptxas is said, not hidden.
; RUN: ptxshim lower %s --toolchain local --sm 75
; STDOUT: .target sm_75
; STDOUT: .visible .entry iota(
; STDOUT: %tid.x
; STDOUT: st.global
; STDERR: not verified, since there is no ptxas

; RUN: ptxshim lower %s --toolchain local --sm 80 --ptx 7.1
; STDOUT: .version 7.1 .target sm_80

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define ptx_kernel void @iota(ptr addrspace(1) %out) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  store i32 %thread, ptr addrspace(1) %out
  ret void
}
