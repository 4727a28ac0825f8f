; The bytes must arrive in shared memory.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.memmove.p3.p0.i64(ptr addrspace(3), ptr, i64, i1)

define void @fill(ptr addrspace(3) %tile, ptr %from, i64 %length) {
  call void @llvm.memmove.p3.p0.i64(ptr addrspace(3) %tile, ptr %from, i64 %length, i1 false)
  ret void
}
