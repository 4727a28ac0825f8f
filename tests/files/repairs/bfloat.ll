; `add.bf16` came with sm_90. Before sm_80 there is no `bfloat` instruction at all.
; RUN: ptxshim lower %s --toolchain local --sm 90
; STDOUT: add.rn.bf16

; RUN: ptxshim lower %s --toolchain local --sm 70
; STDOUT-NOT: bf16
; STDOUT: add.rn.f32

define ptx_kernel void @accumulate(ptr addrspace(1) %cell, ptr addrspace(1) %step) {
  %a = load bfloat, ptr addrspace(1) %cell
  %b = load bfloat, ptr addrspace(1) %step
  %sum = fadd bfloat %a, %b
  store bfloat %sum, ptr addrspace(1) %cell
  ret void
}
