; `min.NaN` came with sm_80. Before it, the NaN test is explicit.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: min.NaN.f32

; RUN: ptxshim lower %s --toolchain local --sm 70
; STDOUT-NOT: min.NaN
; STDOUT: setp.nan.f32

declare float @llvm.minimum.f32(float, float)

define ptx_kernel void @least(ptr addrspace(1) %out, float %a, float %b) {
  %least = call float @llvm.minimum.f32(float %a, float %b)
  store float %least, ptr addrspace(1) %out
  ret void
}
