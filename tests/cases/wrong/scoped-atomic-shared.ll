; A scoped atomic intrinsic that is given a shared pointer updates shared memory.
; sm: 80
; in: u32 7
; out: u32 5 12
target triple = "nvptx64-nvidia-cuda"

@total = internal addrspace(3) global i32 undef, align 4

declare i32 @llvm.nvvm.atomic.add.gen.i.cta.i32.p3(ptr addrspace(3), i32)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x = load i32, ptr %in
  store volatile i32 5, ptr addrspace(3) @total
  %old = call i32 @llvm.nvvm.atomic.add.gen.i.cta.i32.p3(ptr addrspace(3) @total, i32 %x)
  %new = load volatile i32, ptr addrspace(3) @total
  store i32 %old, ptr %out
  %to1 = getelementptr i32, ptr %out, i32 1
  store i32 %new, ptr %to1
  ret void
}
