; LLVM 17 changed this intrinsic's result from `i16` to `bfloat`, and no LLVM with the old type is installed.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `truncate`: no installed LLVM accepts `llvm.nvvm.f2bf16.rz` with the types
; STDERR: [intrinsic-unavailable]

declare i16 @llvm.nvvm.f2bf16.rz(float)

define ptx_kernel void @truncate(ptr addrspace(1) %out, float %x) {
  %bits = call i16 @llvm.nvvm.f2bf16.rz(float %x)
  store i16 %bits, ptr addrspace(1) %out
  ret void
}
