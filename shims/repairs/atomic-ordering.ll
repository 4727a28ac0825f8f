; A bare `atom` is relaxed, and reaches only the device.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @publish(ptr addrspace(1) %ready) {
  %old = atomicrmw add ptr addrspace(1) %ready, i32 1 acq_rel, align 4
  ret void
}
