; The constraint `q` asks for a 128-bit register.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @copy(ptr addrspace(1) %at) {
  %value = load i128, ptr addrspace(1) %at, align 16
  %copy = call i128 asm "mov.b128 $0, $1;", "=q,q"(i128 %value)
  store i128 %copy, ptr addrspace(1) %at, align 16
  ret void
}
