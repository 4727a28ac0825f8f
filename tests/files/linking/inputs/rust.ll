target triple = "nvptx64-nvidia-cuda"
define float @publish(ptr addrspace(1) %flag, float %x) {
  %1 = atomicrmw or ptr addrspace(1) %flag, i32 1 seq_cst
  %2 = atomicrmw and ptr addrspace(1) %flag, i32 2 monotonic
  %square = fmul float %x, %x
  %sum = fadd float %square, %x
  ret float %sum
}
!llvm.ident = !{!0}
!0 = !{!"rustc version 1.90.0"}
