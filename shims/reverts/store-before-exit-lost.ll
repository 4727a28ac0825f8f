; Every thread stores 1. Some then end themselves, and the others overwrite it with 2.
; Right outcome: both stores. The first is not dead, since the threads that exit never make the second.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.nvvm.exit()

define ptx_kernel void @leave_early(ptr addrspace(1) %slot, i32 %leaves) {
  store i32 1, ptr addrspace(1) %slot, align 4
  %is_leaving = icmp ne i32 %leaves, 0
  br i1 %is_leaving, label %leave, label %stay
leave:
  call void @llvm.nvvm.exit()
  br label %stay
stay:
  store i32 2, ptr addrspace(1) %slot, align 4
  ret void
}
