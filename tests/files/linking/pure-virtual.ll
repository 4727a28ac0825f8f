; A vtable may hold the C++ runtime's stand-ins, which trap.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT-NOT: .extern
; STDOUT: trap;

@vtable = addrspace(1) constant [2 x ptr] [ptr @__cxa_pure_virtual, ptr @__cxa_deleted_virtual]

declare void @__cxa_pure_virtual()
declare void @__cxa_deleted_virtual()

define ptx_kernel void @k(i64 %slot) {
  %at = getelementptr ptr, ptr addrspace(1) @vtable, i64 %slot
  %method = load ptr, ptr addrspace(1) %at
  call void %method()
  ret void
}
