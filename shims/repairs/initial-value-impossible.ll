; Shared memory starts undefined, and a kernel of another module would not store the value.
target triple = "nvptx64-nvidia-cuda"

@tile = addrspace(3) global [2 x i32] [i32 11, i32 22]

define i32 @pick(i64 %index) {
  %at = getelementptr i32, ptr addrspace(3) @tile, i64 %index
  %value = load i32, ptr addrspace(3) %at, align 4
  ret i32 %value
}
