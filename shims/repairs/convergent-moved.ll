; Jump threading would give each side of the condition a barrier of its own.
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define ptx_kernel void @meet(ptr addrspace(1) %log) {
entry:
  %role = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %leads = icmp eq i32 %role, 0
  br i1 %leads, label %open, label %barrier
open:
  store volatile i32 1, ptr addrspace(1) %log
  br label %barrier
barrier:
  call void asm sideeffect "bar.sync 0;", "~{memory}"()
  br i1 %leads, label %close, label %end
close:
  store volatile i32 2, ptr addrspace(1) %log
  br label %end
end:
  ret void
}
