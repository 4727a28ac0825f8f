; The back end infers that the masked pointer is a global one.
target triple = "nvptx64-nvidia-cuda"

declare ptr @llvm.ptrmask.p0.i64(ptr, i64)

define ptx_kernel void @copy(ptr %base, i64 %offset) {
  %inner = getelementptr i8, ptr %base, i64 %offset
  %aligned = call ptr @llvm.ptrmask.p0.i64(ptr %inner, i64 -16)
  %next = getelementptr i8, ptr %aligned, i64 8
  %value = load i32, ptr %next
  store i32 %value, ptr %aligned
  ret void
}
