; A shim is the GPU's instruction where there is one, and an emulation elsewhere. Neither leaves a call.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT-NOT: .func
; STDOUT-NOT: shfl
; STDOUT: redux.sync.add

; RUN: ptxshim lower %s --toolchain local --sm 70
; STDOUT-NOT: .func
; STDOUT-NOT: redux.sync
; STDOUT: shfl.sync

declare i32 @ptxshim_redux_add_u32(i32, i32)

define ptx_kernel void @total(ptr addrspace(1) %out, i32 %mask, i32 %x) {
  %total = call i32 @ptxshim_redux_add_u32(i32 %mask, i32 %x)
  store i32 %total, ptr addrspace(1) %out
  ret void
}
