; An empty struct among variadic arguments takes no room.
; sm: 80
; in: u32 41 1
; out: u32 42
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.va_start(ptr)
declare void @llvm.va_end(ptr)

define i32 @sum(i32 %unused, ...) noinline {
  %list = alloca ptr
  call void @llvm.va_start(ptr %list)
  %x = va_arg ptr %list, i32
  %y = va_arg ptr %list, i32
  call void @llvm.va_end(ptr %list)
  %sum = add i32 %x, %y
  ret i32 %sum
}

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x = load i32, ptr %in
  %y.at = getelementptr i32, ptr %in, i32 1
  %y = load i32, ptr %y.at
  %sum = call i32 (i32, ...) @sum(i32 0, {} zeroinitializer, i32 %x, ptr byval({}) %in, i32 %y)
  store i32 %sum, ptr %out
  ret void
}
