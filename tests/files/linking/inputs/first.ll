target triple = "nvptx64-nvidia-cuda"
declare i32 @second()
define i32 @first() {
  %value = call i32 @second()
  ret i32 %value
}
