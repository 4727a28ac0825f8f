; Right: NVVM IR's annotation cluster_max_blocks is .maxclusterrank.
; sm: 90
target triple = "nvptx64-nvidia-cuda"
define void @k(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}
!nvvm.annotations = !{!0, !1}
!0 = !{ptr @k, !"kernel", i32 1}
!1 = !{ptr @k, !"cluster_max_blocks", i32 4}
