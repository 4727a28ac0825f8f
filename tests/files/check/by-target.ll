; Each target has its own outcome, and a finding is printed once. `--allow-repairs` does not excuse a refusal.
; RUN: ptxshim check %s --toolchain local --sm 70,80,90 --allow-repairs
; EXIT: 1
; STDOUT: sm_70 sm_80 sm_90 local FAIL FAIL warn
; STDOUT: [shim-misused]
; STDOUT: [unverified]
; STDOUT: 3 cells: 0 clean, 1 warned
; STDOUT: 2 refused

declare void @ptxshim_cluster_arrive()

define ptx_kernel void @arrive() {
  call void @ptxshim_cluster_arrive()
  ret void
}
