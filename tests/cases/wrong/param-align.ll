; Right: alignstack(16) on a by-value parameter (LLVM 19's spelling of NVVM's "align" annotation) aligns it to 16.
; sm: 80
target triple = "nvptx64-nvidia-cuda"
define ptx_kernel void @k(i32 %n, { float, float, float, float } alignstack(16) %v, ptr addrspace(1) %p) {
  %x = extractvalue { float, float, float, float } %v, 0
  store float %x, ptr addrspace(1) %p
  ret void
}
