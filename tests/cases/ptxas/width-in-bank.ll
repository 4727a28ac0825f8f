; The width of a sign extension may be the size of the block.
; sm: 86
; in: u32 5
; out: s32 -1
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.read.ptx.sreg.ntid.x()

define ptx_kernel void @k(ptr %out, ptr %in) {
  %a = load i32, ptr %in
  %width = call i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %r = call i32 asm "szext.clamp.s32 $0, $1, $2;", "=r,r,r"(i32 %a, i32 %width)
  store i32 %r, ptr %out
  ret void
}
