; Calls of shims are no finding. The one warning is that these tests have no ptxas.
; RUN: ptxshim check %s --toolchain local --sm 60,90
; STDOUT: sm_60 sm_90 local warn warn warning [unverified]
; STDOUT-NOT: [
; STDOUT: 2 cells: 0 clean, 2 warned, 0 repaired

declare i32 @ptxshim_lane_id()

define ptx_kernel void @lanes(ptr addrspace(1) %out) {
  %lane = call i32 @ptxshim_lane_id()
  store i32 %lane, ptr addrspace(1) %out
  ret void
}
