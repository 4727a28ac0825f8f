; An address in the shared memory of a cluster is no generic one.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @peek(ptr addrspace(1) %out, ptr addrspace(7) %remote) {
  %value = load i32, ptr addrspace(7) %remote, align 4
  store i32 %value, ptr addrspace(1) %out, align 4
  ret void
}
