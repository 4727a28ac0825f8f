; LLVM would emit a call of an external function, and exit 0.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDOUT-NOT: .extern
; STDERR: in function `sleep`
; STDERR: the nearest name is `llvm.nvvm.nanosleep`
; STDERR: [intrinsic-unavailable]

declare void @llvm.nvvm.nanoslep(i32)

define ptx_kernel void @sleep(i32 %time) {
  call void @llvm.nvvm.nanoslep(i32 %time)
  ret void
}
