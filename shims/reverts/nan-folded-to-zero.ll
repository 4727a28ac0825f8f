; Converts a constant NaN, and stores only if that gives the least integer, as the instruction does.
target triple = "nvptx64-nvidia-cuda"

declare i32 @llvm.nvvm.d2i.rn(double)

define ptx_kernel void @convert(ptr addrspace(1) %out) {
  %integer = call i32 @llvm.nvvm.d2i.rn(double 0x7FF8000000000000)
  %is_least = icmp eq i32 %integer, -2147483648
  br i1 %is_least, label %right, label %done
right:
  store i32 1, ptr addrspace(1) %out, align 4
  br label %done
done:
  ret void
}
