; An attribute that LLVM no longer reads still takes effect, in its own function alone.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: .entry flushed(
; STDOUT: div.rn.ftz.f32
; STDOUT: .entry exact(
; STDOUT-NOT: ftz
; STDOUT: div.rn.f32

define ptx_kernel void @flushed(ptr addrspace(1) %out, float %a, float %b) "nvptx-f32ftz"="true" {
  %quotient = fdiv float %a, %b
  store float %quotient, ptr addrspace(1) %out
  ret void
}

define ptx_kernel void @exact(ptr addrspace(1) %out, float %a, float %b) {
  %quotient = fdiv float %b, %a
  store float %quotient, ptr addrspace(1) %out
  ret void
}
