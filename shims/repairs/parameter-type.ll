; An aggregate parameter that holds an i128 must stay 16 bytes long.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @unbox(ptr addrspace(1) %out, [1 x i128] %box) {
  %wide = extractvalue [1 x i128] %box, 0
  store i128 %wide, ptr addrspace(1) %out, align 16
  ret void
}
