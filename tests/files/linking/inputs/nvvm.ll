target triple = "nvptx64-nvidia-cuda"
define float @publish(ptr addrspace(1) %flag, float %x) {
  %1 = atomicrmw or ptr addrspace(1) %flag, i32 1 acq_rel
  %2 = atomicrmw and ptr addrspace(1) %flag, i32 2 monotonic
  %square = fmul float %x, %x
  %sum = fadd float %square, %x
  ret float %sum
}
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0, i32 3, i32 1}
