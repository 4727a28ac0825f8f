; Takes the maximum of two zeros, and that of zero and a signalling NaN. It stores only if both are the positive zero,
; which is what the instruction gives.
target triple = "nvptx64-nvidia-cuda"

declare half @llvm.nvvm.fmax.f16(half, half)

define ptx_kernel void @larger(ptr addrspace(1) %out) {
  %of_zeros = call half @llvm.nvvm.fmax.f16(half 0xH8000, half 0xH0000)
  %with_nan = call half @llvm.nvvm.fmax.f16(half 0xH0000, half 0xH7C01)
  %first = bitcast half %of_zeros to i16
  %second = bitcast half %with_nan to i16
  %either = or i16 %first, %second
  %are_zero = icmp eq i16 %either, 0
  br i1 %are_zero, label %right, label %done
right:
  store i32 1, ptr addrspace(1) %out, align 4
  br label %done
done:
  ret void
}
