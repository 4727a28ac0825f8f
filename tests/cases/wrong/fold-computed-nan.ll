; A NaN that the optimiser computes converts to an integer as one at run time does, in every rounding mode.
; sm: 80
; out: u64 0x8000000000000000 0x8000000000000000 | u32 0x80000000 0
target triple = "nvptx64-nvidia-cuda"

declare i64 @llvm.nvvm.d2ull.rz(double)
declare i64 @llvm.nvvm.f2ll.rp.ftz(float)
declare i32 @llvm.nvvm.d2ui.rm(double)
declare i32 @llvm.nvvm.f2i.rn(float)

define internal double @quotient(double %a, double %b) {
  %q = fdiv double %a, %b
  ret double %q
}

define ptx_kernel void @k(ptr %out, ptr %in) {
  %nan = call double @quotient(double 0.0, double 0.0)
  %single = fptrunc double %nan to float
  %a = call i64 @llvm.nvvm.d2ull.rz(double %nan)
  store i64 %a, ptr %out
  %b = call i64 @llvm.nvvm.f2ll.rp.ftz(float %single)
  %to1 = getelementptr i64, ptr %out, i32 1
  store i64 %b, ptr %to1
  %c = call i32 @llvm.nvvm.d2ui.rm(double %nan)
  %to2 = getelementptr i32, ptr %out, i32 4
  store i32 %c, ptr %to2
  %d = call i32 @llvm.nvvm.f2i.rn(float %single)
  %to3 = getelementptr i32, ptr %out, i32 5
  store i32 %d, ptr %to3
  ret void
}
