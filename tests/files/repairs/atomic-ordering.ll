; A read-modify-write keeps its ordering and scope. Before sm_70 that takes a fence on each side.
; RUN: ptxshim lower %s --toolchain local --sm 70
; STDOUT: atom.acq_rel.gpu.global.or.b32

; RUN: ptxshim lower %s --toolchain local --sm 60
; STDOUT-NOT: acq_rel
; STDOUT: membar.gl;
; STDOUT: atom.
; STDOUT: membar.gl;

define ptx_kernel void @raise(ptr addrspace(1) %flags, ptr addrspace(1) %out) {
  %old = atomicrmw or ptr addrspace(1) %flags, i32 4 syncscope("device") acq_rel
  store i32 %old, ptr addrspace(1) %out
  ret void
}
