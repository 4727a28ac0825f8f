; A module that could not be run is never shown as validated.
; RUN: ptxshim lower %s --toolchain local --sm 80 -o /dev/null
; STDERR: validation could run no function
; STDERR: inconclusive for `k`
; STDERR-NOT: tested

define ptx_kernel void @k() {
  unreachable
}
