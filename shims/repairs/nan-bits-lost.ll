; The stored value differs from the loaded one in its sign alone, even if it is a NaN.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @negate(ptr addrspace(1) %out, float %number) {
  %negated = fneg float %number
  %square = fmul float %number, %number
  store volatile float %negated, ptr addrspace(1) %out
  store volatile float %square, ptr addrspace(1) %out
  ret void
}
