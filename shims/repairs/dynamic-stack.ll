; An array whose length is known only at run time.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @scratch(i64 %count) {
  %list = alloca i32, i64 %count, align 4
  store volatile i32 1, ptr %list, align 4
  ret void
}
