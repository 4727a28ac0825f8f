; Passes a union to a device function, which reads the bytes that its IR type calls padding.
; Right outcome: the copy holds every byte.
; sm: 80
; in: u32 1 2 3 4
; out: u32 2
target triple = "nvptx64-nvidia-cuda"

define weak i32 @second_word(ptr byval({ i32, double }) align 8 %union) {
  %at = getelementptr i32, ptr %union, i64 1
  %word = load i32, ptr %at
  ret i32 %word
}

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %union = addrspacecast ptr addrspace(1) %in to ptr
  %word = call i32 @second_word(ptr byval({ i32, double }) align 8 %union)
  store i32 %word, ptr addrspace(1) %out
  ret void
}
