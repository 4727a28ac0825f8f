; The driver does not load a module whose kernel has a `.ptr .shared` parameter, so that is left out or refused.
; sm: 80
; out: u32 16
; args: u64 16
target triple = "nvptx64-nvidia-cuda"


define ptx_kernel void @k(ptr %out, ptr %in, ptr addrspace(3) %s) {
  %r = ptrtoint ptr addrspace(3) %s to i32
  %to1 = getelementptr i32, ptr %out, i32 0
  store i32 %r, ptr %to1
  ret void
}
