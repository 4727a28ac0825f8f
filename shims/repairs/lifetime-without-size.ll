; Up to LLVM 21, a lifetime marker takes a size first.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.lifetime.start.p0(ptr)

define ptx_kernel void @scratch() {
  %slot = alloca i32
  call void @llvm.lifetime.start.p0(ptr %slot)
  store volatile i32 1, ptr %slot
  ret void
}
