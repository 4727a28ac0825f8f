; The same limit in the new spelling and in the old one.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @new() "nvvm.maxntid"="64" {
  ret void
}

define ptx_kernel void @old() {
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{ptr @old, !"maxntidx", i32 64}
