; A warning fails the run only with `--deny-warnings`.
; RUN: ptxshim check %s --toolchain local --sm 80
; STDOUT: warning [upgraded-on-parse]: `llvm.nvvm.clz.i` is gone
; STDOUT: 1 warned

; RUN: ptxshim check %s --toolchain local --sm 80 --deny-warnings
; EXIT: 1
; STDOUT: [upgraded-on-parse]

declare i32 @llvm.nvvm.clz.i(i32)

define ptx_kernel void @zeros(ptr addrspace(1) %out, i32 %x) {
  %zeros = call i32 @llvm.nvvm.clz.i(i32 %x)
  store i32 %zeros, ptr addrspace(1) %out
  ret void
}
