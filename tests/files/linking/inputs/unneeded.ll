target triple = "nvptx64-nvidia-cuda"
declare void @missing()
define i32 @second() {
  ret i32 0
}
define ptx_kernel void @spare() {
  call void @missing()
  ret void
}
