; A negated parameter stays negated in the maximum of three numbers.
; sm: 90
; in: s32 -9 -8
; args: s32 5
; out: s32 -5
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.smax.i32(i32, i32)

define ptx_kernel void @k(ptr %out, ptr %in, i32 %n) {
entry:
  %a.at = getelementptr i32, ptr %in, i32 0
  %a = load i32, ptr %a.at
  %b.at = getelementptr i32, ptr %in, i32 1
  %b = load i32, ptr %b.at
  %negated = sub i32 0, %n
  %inner = call i32 @llvm.smax.i32(i32 %negated, i32 %a)
  %r = call i32 @llvm.smax.i32(i32 %inner, i32 %b)
  store i32 %r, ptr %out
  ret void
}
