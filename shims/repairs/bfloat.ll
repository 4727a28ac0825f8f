; Only sm_90 has this conversion as one instruction.
target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @decode(ptr addrspace(1) %out, i16 %sample) {
  %value = sitofp i16 %sample to bfloat
  store bfloat %value, ptr addrspace(1) %out, align 2
  ret void
}
