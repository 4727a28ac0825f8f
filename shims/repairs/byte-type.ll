; A pointer is loaded as raw bytes.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @clear(ptr addrspace(1) %holder) {
  %bytes = load b64, ptr addrspace(1) %holder
  %pointer = bitcast b64 %bytes to ptr
  store i32 0, ptr %pointer
  ret void
}
