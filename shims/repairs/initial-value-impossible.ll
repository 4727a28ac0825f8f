; Shared memory starts undefined, so this would read rubbish.
target triple = "nvptx64-nvidia-cuda"

@tile = addrspace(3) global [2 x i32] [i32 11, i32 22]

define ptx_kernel void @pick(ptr addrspace(1) %out, i64 %index) {
  %at = getelementptr i32, ptr addrspace(3) @tile, i64 %index
  %value = load i32, ptr addrspace(3) %at, align 4
  store i32 %value, ptr addrspace(1) %out, align 4
  ret void
}
