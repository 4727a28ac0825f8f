; The minimum and maximum of constant zeros, where -0 is documented to be below +0.
; Right outcome: on sm_70, the first two stores are 0x80000000 and the last two are 0.
target triple = "nvptx64-nvidia-cuda"
declare float @ptxshim_min_nan_f32(float, float)
declare float @ptxshim_max_nan_f32(float, float)
define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %a = call float @ptxshim_min_nan_f32(float 0.0, float -0.0)
  store float %a, ptr addrspace(1) %out
  %b = call float @ptxshim_min_nan_f32(float -0.0, float 0.0)
  %at1 = getelementptr float, ptr addrspace(1) %out, i32 1
  store float %b, ptr addrspace(1) %at1
  %c = call float @ptxshim_max_nan_f32(float 0.0, float -0.0)
  %at2 = getelementptr float, ptr addrspace(1) %out, i32 2
  store float %c, ptr addrspace(1) %at2
  %d = call float @ptxshim_max_nan_f32(float -0.0, float 0.0)
  %at3 = getelementptr float, ptr addrspace(1) %out, i32 3
  store float %d, ptr addrspace(1) %at3
  ret void
}
