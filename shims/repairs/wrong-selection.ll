; A shift into the sign bit is no signed multiplication by 2^31.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @widen(ptr addrspace(1) %out, i32 %value) {
  %shifted = shl nsw i32 %value, 31
  %wide = sext i32 %shifted to i64
  store i64 %wide, ptr addrspace(1) %out, align 8
  ret void
}
