; Triton's modules do not show `enable_fp_fusion`, so its default holds unless another dialect is named.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: fma.rn.f32

; RUN: ptxshim lower %s --toolchain local --sm 80 --dialect llvm
; STDOUT-NOT: fma
; STDOUT: mul.rn.f32

source_filename = "LLVMDialectModule"

define ptx_kernel void @k(ptr addrspace(1) %out, float %a, float %b) {
  %product = fmul float %a, %b
  %sum = fadd float %product, %b
  store float %sum, ptr addrspace(1) %out
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 4, !"nvvm-reflect-ftz", i32 1}
