; A name in PTX has no dot.
target triple = "nvptx64-nvidia-cuda"

define void @util.clear(ptr %word) {
  store i32 0, ptr %word, align 4
  ret void
}
