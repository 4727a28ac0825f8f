; This layout puts the last field at byte 24, and the back end's own puts it at 32.
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-i64:64-v16:16-v32:32-n16:32:64"

define ptx_kernel void @tag(ptr addrspace(1) %record) {
  %field = getelementptr { i64, i128, i32 }, ptr addrspace(1) %record, i64 0, i32 2
  store i32 1, ptr addrspace(1) %field, align 4
  ret void
}
