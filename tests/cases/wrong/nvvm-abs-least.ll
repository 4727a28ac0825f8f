; The old absolute-value intrinsics wrap for the least integer.
; sm: 80
; in: u32 0x80000000
; out: u32 0x80000000 1 | u64 0x8000000000000000
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.abs.i(i32)
declare i64 @llvm.nvvm.abs.ll(i64)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %a = call i32 @llvm.nvvm.abs.i(i32 -2147483648)
  store i32 %a, ptr %out
  %x = load i32, ptr %in
  %b = call i32 @llvm.nvvm.abs.i(i32 %x)
  %is_negative = icmp slt i32 %b, 0
  %flag = zext i1 %is_negative to i32
  %to1 = getelementptr i32, ptr %out, i32 1
  store i32 %flag, ptr %to1
  %c = call i64 @llvm.nvvm.abs.ll(i64 -9223372036854775808)
  %to2 = getelementptr i64, ptr %out, i32 1
  store i64 %c, ptr %to2
  ret void
}
