; Every broken contract is reported in one run.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `misspelt`
; STDERR: did you mean `ptxshim_sync_threads`?
; STDERR: in function `mistyped`: shim `lane_id` is `i32 @ptxshim_lane_id()`
; STDERR: in function `odd_size`: argument `bytes` of shim `cp_async` must be
; STDERR: it is 6 [shim-misused]

declare void @ptxshim_sync_thread()
declare i64 @ptxshim_lane_id()
declare void @ptxshim_cp_async_shared_global(ptr addrspace(3), ptr addrspace(1), i32, i32)

define ptx_kernel void @misspelt() {
  call void @ptxshim_sync_thread()
  ret void
}

define ptx_kernel void @mistyped(ptr %out) {
  %lane = call i64 @ptxshim_lane_id()
  store i64 %lane, ptr %out
  ret void
}

define ptx_kernel void @odd_size(ptr addrspace(3) %to, ptr addrspace(1) %from) {
  call void @ptxshim_cp_async_shared_global(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 6, i32 8)
  ret void
}
