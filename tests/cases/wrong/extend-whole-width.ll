; A clamped extension from 32 bits or more leaves its operand as it is, also where the width is a constant.
; sm: 80
; in: u32 0x89abcdef
; out: u32 0x89abcdef 0x89abcdef
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.sext.clamp(i32, i32)
declare i32 @llvm.nvvm.zext.clamp(i32, i32)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x = load i32, ptr %in
  %a = call i32 @llvm.nvvm.sext.clamp(i32 %x, i32 40)
  store i32 %a, ptr %out
  %b = call i32 @llvm.nvvm.zext.clamp(i32 %x, i32 -1)
  %to1 = getelementptr i32, ptr %out, i32 1
  store i32 %b, ptr %to1
  ret void
}
