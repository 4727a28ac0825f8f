; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDOUT-NOT: .version
; STDERR: in function `broken`
; STDERR: [unreadable-ir]
; STDERR: syntax-error.ll:9:

define ptx_kernel void @broken(i32 %x) {
  %y = frobnicate i32 %x
  ret void
}
