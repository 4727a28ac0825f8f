target triple = "nvptx64-nvidia-cuda"
@third = external addrspace(1) constant i32
define i32 @second() {
  %value = load i32, ptr addrspace(1) @third
  ret i32 %value
}
