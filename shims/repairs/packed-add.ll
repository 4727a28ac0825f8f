; The high half of the sum is never read.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @bump(ptr addrspace(1) %out, i32 %pair) {
  %sum = call i32 asm "add.s16x2 $0, $1, $2;", "=r,r,r"(i32 %pair, i32 327683)
  %low = call i16 asm "mov.b32 {$0, _}, $1;", "=h,r"(i32 %sum)
  store i16 %low, ptr addrspace(1) %out, align 2
  ret void
}
