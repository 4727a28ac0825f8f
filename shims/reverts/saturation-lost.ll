; Converts a float that no i32 can hold. The instruction gives 2147483647.
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.f2i.rz(float)

define ptx_kernel void @clamp(ptr addrspace(1) %out) {
  %largest = call i32 @llvm.nvvm.f2i.rz(float 0x41F0000000000000)
  store i32 %largest, ptr addrspace(1) %out
  ret void
}
