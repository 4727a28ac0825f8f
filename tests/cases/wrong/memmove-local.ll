; Moves a run-time number of bytes within a local array.
; Right outcome: they arrive, whichever pointer the back end finds to be local.
; sm: 80
; in: u32 4 7 8 9
; out: u32 4 7 8 4
target triple = "nvptx64-nvidia-cuda"

declare void @llvm.memmove.p0.p0.i32(ptr, ptr, i32, i1)

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %list = alloca [4 x i32], align 16
  %given = load <4 x i32>, ptr addrspace(1) %in
  store <4 x i32> %given, ptr %list
  %length = extractelement <4 x i32> %given, i32 0
  %last = getelementptr inbounds i8, ptr %list, i64 12
  call void @llvm.memmove.p0.p0.i32(ptr align 4 %last, ptr align 16 %list, i32 %length, i1 false)
  %moved = load <4 x i32>, ptr %list
  store <4 x i32> %moved, ptr addrspace(1) %out
  ret void
}
