; The load sees the second store, since both arrays are one memory.
target triple = "nvptx64-nvidia-cuda"

@first = external addrspace(3) global [0 x i32], align 16
@second = external addrspace(3) global [0 x i32], align 16

define ptx_kernel void @overwrite(ptr addrspace(1) %out, i64 %index) {
  %element = getelementptr i32, ptr addrspace(3) @second, i64 %index
  store i32 1, ptr addrspace(3) @first
  store i32 2, ptr addrspace(3) %element
  %seen = load i32, ptr addrspace(3) @first
  store i32 %seen, ptr addrspace(1) %out
  ret void
}
