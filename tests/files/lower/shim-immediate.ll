; An immediate may become constant only after inlining. It then costs no branch.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT-NOT: bra
; STDOUT: cp.async.wait_group 3;
; STDOUT-NOT: cp.async.wait_group

declare void @ptxshim_cp_async_wait_group(i32)

define internal void @wait(i32 %pending) {
  call void @ptxshim_cp_async_wait_group(i32 %pending)
  ret void
}

define ptx_kernel void @drain() {
  call void @wait(i32 3)
  ret void
}
