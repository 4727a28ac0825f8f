; PTX aligns a parameter to at most 128 bytes.
target triple = "nvptx64-nvidia-cuda"

define i32 @first(ptr byval([64 x i32]) align 256 %record) {
  %value = load i32, ptr %record, align 256
  ret i32 %value
}
