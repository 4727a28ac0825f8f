; The register holds only half of the pointer.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @clear(ptr addrspace(1) %out) {
  call void asm sideeffect "st.global.u32 [$0], 0;", "r,~{memory}"(ptr addrspace(1) %out)
  ret void
}
