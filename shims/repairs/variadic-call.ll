; A `va_list` holds a generic address, so a load from the local space through it is wrong.
target triple = "nvptx64-nvidia-cuda"

define i64 @next(ptr %list) {
  %value = va_arg ptr %list, i64
  ret i64 %value
}
