; Of two zeros the maximum is the positive one and the minimum the negative one. A signalling NaN is passed over.
; sm: 80
; out: u16 0 0x8000 0x3c00 0x3c00
target triple = "nvptx64-nvidia-cuda"

declare <2 x half> @llvm.nvvm.fmin.f16x2(<2 x half>, <2 x half>)
declare half @llvm.nvvm.fmax.f16(half, half)
declare half @llvm.nvvm.fmin.f16(half, half)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %a = call half @llvm.nvvm.fmax.f16(half 0xH8000, half 0xH0000)
  store half %a, ptr %out
  %b = call half @llvm.nvvm.fmin.f16(half 0xH0000, half 0xH8000)
  %to1 = getelementptr half, ptr %out, i32 1
  store half %b, ptr %to1
  %c = call <2 x half> @llvm.nvvm.fmin.f16x2(<2 x half> <half 0xH3C00, half 0xH7C01>, <2 x half> <half 0xH7C01, half 0xH3C00>)
  %to2 = getelementptr half, ptr %out, i32 2
  store <2 x half> %c, ptr %to2
  ret void
}
