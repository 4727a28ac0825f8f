; Calls the shim of undeclared-effects.toml before and after a store. That shim reads memory and states no effect.
; Right outcome: a warning, and the shim is taken to touch memory.
target triple = "nvptx64-nvidia-cuda"
declare i32 @ptxshim_multimem_sum_u32_global(ptr addrspace(1))
define ptx_kernel void @k(ptr addrspace(1) %p, ptr addrspace(1) %o) {
  %a = call i32 @ptxshim_multimem_sum_u32_global(ptr addrspace(1) %p)
  store i32 7, ptr addrspace(1) %p
  %b = call i32 @ptxshim_multimem_sum_u32_global(ptr addrspace(1) %p)
  %s = sub i32 %a, %b
  store i32 %s, ptr addrspace(1) %o
  ret void
}
