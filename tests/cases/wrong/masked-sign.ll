; Shifts the sign into a word, and masks off more bits than the word had left.
; Right outcome: the copies of the sign stay.
; sm: 80
; in: s32 -268435456
; out: u32 255
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %word = load i32, ptr addrspace(1) %in
  %top = ashr i32 %word, 28
  %byte = and i32 %top, 255
  store i32 %byte, ptr addrspace(1) %out
  ret void
}
