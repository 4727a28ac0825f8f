; Without an `exit`, ptxas sees a path from the trap into whichever block comes next.
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.trap()
declare void @llvm.nvvm.barrier0()

define ptx_kernel void @guarded(ptr addrspace(1) %out, i32 %length) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %leads = icmp eq i32 %thread, 0
  br i1 %leads, label %check, label %meet
check:
  %is_empty = icmp eq i32 %length, 0
  br i1 %is_empty, label %fail, label %write
fail:
  call void @llvm.trap()
  unreachable
write:
  store i32 %length, ptr addrspace(1) %out
  br label %meet
meet:
  call void @llvm.nvvm.barrier0()
  ret void
}
