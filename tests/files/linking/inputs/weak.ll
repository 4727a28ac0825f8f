target triple = "nvptx64-nvidia-cuda"
define weak i32 @hook() {
  ret i32 300
}
define linkonce_odr i32 @inline() {
  ret i32 30
}
