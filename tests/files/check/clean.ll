; Calls of shims are no finding.
; RUN: ptxshim check %s --toolchain local --sm 60,90 --deny-warnings
; STDOUT: sm_60 sm_90 local ok ok
; STDOUT: 2 cells: 2 clean

declare i32 @ptxshim_lane_id()

define ptx_kernel void @lanes(ptr addrspace(1) %out) {
  %lane = call i32 @ptxshim_lane_id()
  store i32 %lane, ptr addrspace(1) %out
  ret void
}
