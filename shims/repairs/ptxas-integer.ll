; A saturating subtraction follows a wrapping addition of the same value.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @fold(ptr addrspace(1) %out, i32 %x, i32 %y) {
  %sum = add i32 %x, %y
  %back = call i32 asm "sub.sat.s32 $0, $1, $2;", "=r,r,r"(i32 %sum, i32 %y)
  store i32 %back, ptr addrspace(1) %out, align 4
  ret void
}
