; A revert changes the instructions of each kernel. It changes a result only in those whose names start with "wrong".
target triple = "nvptx64-nvidia-cuda"

declare float @llvm.nvvm.i2f.rz(i32)
declare float @llvm.nvvm.round.f(float)
declare void @llvm.nvvm.exit()

define ptx_kernel void @right_for_a_byte(ptr %out, i32 %n) {
  %byte = and i32 %n, 255
  %exact = call float @llvm.nvvm.i2f.rz(i32 %byte)
  store float %exact, ptr %out
  ret void
}

define ptx_kernel void @wrong_for_a_constant(ptr %out) {
  %inexact = call float @llvm.nvvm.i2f.rz(i32 16777219)
  store float %inexact, ptr %out
  ret void
}

; Validation of this kernel compares nothing that depends on the product.
define ptx_kernel void @wrong_before_a_product(ptr %out, i32 %n, float %scale) {
  %wide = and i32 %n, 33554431
  %inexact = call float @llvm.nvvm.i2f.rz(i32 %wide)
  %product = fmul contract float %inexact, %scale
  %sum = fadd contract float %product, %scale
  store float %sum, ptr %out
  ret void
}

define ptx_kernel void @right_without_a_tie(ptr %out) {
  %rounded = call float @llvm.nvvm.round.f(float 2.25)
  store float %rounded, ptr %out
  ret void
}

define ptx_kernel void @wrong_for_a_tie(ptr %out) {
  %rounded = call float @llvm.nvvm.round.f(float 2.5)
  store float %rounded, ptr %out
  ret void
}

define ptx_kernel void @right_with_a_dead_store(ptr addrspace(1) %slot, i1 %leaves) {
  store i32 1, ptr addrspace(1) %slot
  br i1 %leaves, label %leave, label %stay
leave:
  call void @llvm.nvvm.exit()
  store i32 2, ptr addrspace(1) %slot
  br label %stay
stay:
  ret void
}
