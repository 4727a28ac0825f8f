; Two extern shared arrays both start at the dynamic shared memory, as in CUDA, so the load sees the second store.
; sm: 80
; out: u32 2
target triple = "nvptx64-nvidia-cuda"

@first = external addrspace(3) global [0 x i32], align 16
@second = external addrspace(3) global [0 x i32], align 16

define ptx_kernel void @k(ptr %out, ptr %in) {
  store i32 1, ptr addrspace(3) @first
  store i32 2, ptr addrspace(3) @second
  %r = load i32, ptr addrspace(3) @first
  %to1 = getelementptr i32, ptr %out, i32 0
  store i32 %r, ptr %to1
  ret void
}
