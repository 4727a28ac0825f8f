; The GPU has no library to take a 128-bit division from.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @divide(ptr addrspace(1) %cell, i64 %by) {
  %number = load i128, ptr addrspace(1) %cell, align 16
  %divisor = zext i64 %by to i128
  %quotient = udiv i128 %number, %divisor
  store i128 %quotient, ptr addrspace(1) %cell, align 16
  ret void
}
