; No back end knows this annotation, so none may accept it.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @limited() {
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{ptr @limited, !"maxntid_x", i32 64}
