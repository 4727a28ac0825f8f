; A byte permutation that spreads a sign keeps it under a mask.
; sm: 90
; in: u32 0x11228344 32
; out: u32 256
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.prmt(i32, i32, i32)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x.at = getelementptr i32, ptr %in, i32 0
  %x = load i32, ptr %x.at
  %y.at = getelementptr i32, ptr %in, i32 1
  %y = load i32, ptr %y.at
  %p = call i32 @llvm.nvvm.prmt(i32 %x, i32 %y, i32 33737)
  %m = and i32 %p, 255
  %r = add i32 %m, 1
  %to1 = getelementptr i32, ptr %out, i32 0
  store i32 %r, ptr %to1
  ret void
}
