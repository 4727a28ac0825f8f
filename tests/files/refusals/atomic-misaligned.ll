; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `straddle`
; STDERR: aligned
; STDERR: [atomic-impossible]

define ptx_kernel void @straddle(ptr addrspace(1) %counter) {
  %old = atomicrmw add ptr addrspace(1) %counter, i64 1 monotonic, align 4
  ret void
}
