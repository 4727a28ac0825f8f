; RUN: ptxshim lower %s --toolchain local --sm 90
; EXIT: 1
; STDERR: argument 1 of `llvm.nvvm.cp.async.bulk.wait.group` must be an immediate
; STDERR: [immediate-at-run-time]

declare void @llvm.nvvm.cp.async.bulk.wait.group(i32)

define ptx_kernel void @wait(i32 %pending) {
  call void @llvm.nvvm.cp.async.bulk.wait.group(i32 %pending)
  ret void
}
