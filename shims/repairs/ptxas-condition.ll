; The complement of a value is used where the value is known to be 4.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @fold(ptr addrspace(1) %out, i32 %y) {
entry:
  %x = load i32, ptr addrspace(1) %out, align 4
  %not = call i32 asm sideeffect "not.b32 $0, $1;", "=r,r"(i32 %x)
  %four = icmp eq i32 %x, 4
  br i1 %four, label %clear, label %done
clear:
  %cleared = call i32 asm sideeffect "and.b32 $0, $1, $2;", "=r,r,r"(i32 %not, i32 %y)
  store i32 %cleared, ptr addrspace(1) %out, align 4
  br label %done
done:
  ret void
}
