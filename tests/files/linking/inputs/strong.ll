target triple = "nvptx64-nvidia-cuda"
@level = addrspace(1) constant i32 2000
define i32 @hook() {
  ret i32 200
}
define i32 @inline() {
  ret i32 20
}
