; An acquire load and a release store become volatile accesses with a fence between them before sm_70.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: ld.acquire.sys
; STDOUT: st.release.sys

; RUN: ptxshim lower %s --toolchain local --sm 61
; STDOUT: ld.volatile
; STDOUT: membar.sys;
; STDOUT: st.volatile

define ptx_kernel void @forward(ptr addrspace(1) %from, ptr addrspace(1) %to) {
  %flag = load atomic i32, ptr addrspace(1) %from acquire, align 4
  store atomic i32 %flag, ptr addrspace(1) %to release, align 4
  ret void
}
