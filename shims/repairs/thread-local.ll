; Each thread counts in a copy of its own.
target triple = "nvptx64-nvidia-cuda"

@count = thread_local global i32 0

define ptx_kernel void @increment() {
  %old = load i32, ptr @count
  %new = add i32 %old, 1
  store i32 %new, ptr @count
  ret void
}
