; Bounds reach the PTX from either spelling.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: .entry attributed(
; STDOUT: .reqntid 64, 2
; STDOUT: .entry annotated(
; STDOUT: .maxnreg 40

define ptx_kernel void @attributed() "nvvm.reqntid"="64,2" {
  ret void
}

define void @annotated() {
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{ptr @annotated, !"kernel", i32 1, !"maxnreg", i32 40}
