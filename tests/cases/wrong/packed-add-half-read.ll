; Adds constants to two 24-bit lanes, and goes on with the first alone.
; Right outcome: ptxas keeps the 3, which it drops from an `add.s16x2` whose other half is never read.
; sm: 90
; in: u32 251 0
; out: u8 1
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %wide = load <2 x i32>, ptr addrspace(1) %in
  %lanes = trunc <2 x i32> %wide to <2 x i24>
  %sum = add <2 x i24> %lanes, <i24 3, i24 0>
  %pair = shufflevector <2 x i24> %sum, <2 x i24> <i24 -9, i24 128>, <2 x i32> <i32 0, i32 2>
  %next = add <2 x i24> %pair, <i24 1, i24 1>
  %changed = xor <2 x i24> %next, %pair
  %low = trunc <2 x i24> %changed to <2 x i5>
  %bytes = zext <2 x i5> %low to <2 x i8>
  store <2 x i8> %bytes, ptr addrspace(1) %out
  ret void
}
