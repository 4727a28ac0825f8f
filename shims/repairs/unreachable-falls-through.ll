; Without an `exit`, ptxas sees a path from the trap into whichever block comes next.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.trap()
declare void @llvm.nvvm.barrier0()

define ptx_kernel void @guarded(i32 %length) {
entry:
  %is_empty = icmp eq i32 %length, 0
  br i1 %is_empty, label %fail, label %meet
fail:
  call void @llvm.trap()
  unreachable
meet:
  call void @llvm.nvvm.barrier0()
  ret void
}
