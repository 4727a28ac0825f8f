; Calls a bfloat intrinsic twice, with the integer types that it had up to LLVM 16.
; sm: 80
; in: u16 0x4040
; out: u16 0x4040 0x4080
target triple = "nvptx64-nvidia-cuda"

declare i16 @llvm.nvvm.fmax.bf16(i16, i16)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x = load i16, ptr %in
  %a = call i16 @llvm.nvvm.fmax.bf16(i16 %x, i16 16256)
  store i16 %a, ptr %out
  %b = call i16 @llvm.nvvm.fmax.bf16(i16 %x, i16 16512)
  %to1 = getelementptr i16, ptr %out, i32 1
  store i16 %b, ptr %to1
  ret void
}
