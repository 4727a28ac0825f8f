; A volatile load must see the stores of other threads.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @poll(ptr addrspace(1) %out, ptr addrspace(1) noalias readonly %flag) {
  %value = load volatile i32, ptr addrspace(1) %flag, align 4
  store i32 %value, ptr addrspace(1) %out, align 4
  ret void
}
