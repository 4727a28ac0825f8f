; The load relies on the 16 bytes that LLVM prefers for a variable of this size.
target triple = "nvptx64-nvidia-cuda"

@table = addrspace(1) global [3 x double] zeroinitializer

define ptx_kernel void @read(ptr addrspace(1) %out) {
  %pair = load <2 x double>, ptr addrspace(1) @table, align 16
  store <2 x double> %pair, ptr addrspace(1) %out, align 16
  ret void
}
