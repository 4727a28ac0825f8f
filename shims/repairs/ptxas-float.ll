; A mask applies to the bits of a 16-bit approximation.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @fold(ptr addrspace(1) %out, i16 %x) {
  %power = call i16 asm "ex2.approx.f16 $0, $1;", "=h,h"(i16 %x)
  %masked = and i16 %power, 4080
  store i16 %masked, ptr addrspace(1) %out, align 2
  ret void
}
