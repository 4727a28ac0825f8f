; The flag tells other threads that the data is ready, so the store must not arrive after it.

target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @publish(ptr addrspace(1) %data, ptr addrspace(1) %flag, i32 %value) {
  store i32 %value, ptr addrspace(1) %data
  %old = atomicrmw add ptr addrspace(1) %flag, i32 1 acq_rel
  ret void
}
