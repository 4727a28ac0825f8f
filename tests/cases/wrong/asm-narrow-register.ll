; A 64-bit pointer goes through inline PTX in a 32-bit register. It is refused, as nvcc refuses it.
; sm: 80
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr %out, ptr %in) {
  %hidden = call ptr asm "", "=r,0"(ptr %in)
  %v = load i32, ptr %hidden
  store i32 %v, ptr %out
  ret void
}
