; Rotates 64 bits each way by a run-time amount.
; Right outcome: 64-bit shifts. A pair of 32-bit funnel shifts cannot rotate by 32 or more.
target triple = "nvptx64-nvidia-cuda"

declare i64 @llvm.nvvm.rotate.b64(i64, i32)
declare i64 @llvm.nvvm.rotate.right.b64(i64, i32)

define ptx_kernel void @rotate(ptr addrspace(1) %left, ptr addrspace(1) %right, i64 %value, i32 %amount) {
  %to_left = call i64 @llvm.nvvm.rotate.b64(i64 %value, i32 %amount)
  store i64 %to_left, ptr addrspace(1) %left, align 8
  %to_right = call i64 @llvm.nvvm.rotate.right.b64(i64 %value, i32 %amount)
  store i64 %to_right, ptr addrspace(1) %right, align 8
  ret void
}
