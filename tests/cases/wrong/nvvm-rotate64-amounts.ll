; The 64-bit rotate intrinsics take their amount modulo 64, whether it is a constant or not.
; sm: 60 80
; in: u64 0x123456789abcdef | u32 104
; out: u64 0xabcdef0123456789 0x89abcdef01234567 0xabcdef0123456789 0x6789abcdef012345
target triple = "nvptx64-nvidia-cuda"

declare i64 @llvm.nvvm.rotate.b64(i64, i32)
declare i64 @llvm.nvvm.rotate.right.b64(i64, i32)

define ptx_kernel void @k(ptr %out, ptr %in) {
  %x = load i64, ptr %in
  %n.at = getelementptr i32, ptr %in, i32 2
  %n = load i32, ptr %n.at
  %a = call i64 @llvm.nvvm.rotate.b64(i64 %x, i32 40)
  %b = call i64 @llvm.nvvm.rotate.right.b64(i64 %x, i32 32)
  %c = call i64 @llvm.nvvm.rotate.b64(i64 %x, i32 %n)
  %d = call i64 @llvm.nvvm.rotate.right.b64(i64 %x, i32 %n)
  store i64 %a, ptr %out
  %to1 = getelementptr i64, ptr %out, i32 1
  store i64 %b, ptr %to1
  %to2 = getelementptr i64, ptr %out, i32 2
  store i64 %c, ptr %to2
  %to3 = getelementptr i64, ptr %out, i32 3
  store i64 %d, ptr %to3
  ret void
}
