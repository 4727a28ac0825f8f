; A fill of a few words, in a function that asks for small code, as the cold ones of Rust's `core` do.
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define ptx_kernel void @clear(ptr %words) optsize {
  call void @llvm.memset.p0.i64(ptr align 8 %words, i8 0, i64 48, i1 false)
  ret void
}
