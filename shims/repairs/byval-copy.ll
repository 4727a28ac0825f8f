; The copy must move two whole words, and not the 32-bit field without the padding after it.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @word(ptr addrspace(1) %out, ptr byval({ i32, double }) align 8 %union) {
  call void asm sideeffect "// $0", "l,~{memory}"(ptr %union)
  ret void
}
