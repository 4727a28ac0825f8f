; A finding that `lower` repairs fails the run, unless repairs are allowed.
; RUN: ptxshim check %s --toolchain local --sm 80
; EXIT: 1
; STDOUT: error [immediate-not-folded]: argument 1 of `llvm.nvvm.cp.async.wait.group`
; STDOUT: in function `wait`

; RUN: ptxshim check %s --toolchain local --sm 80 --allow-repairs --format json
; STDOUT: "code": "immediate-not-folded"
; STDOUT: "outcome": "mended"

; RUN: ptxshim check %s --toolchain local --sm 80 --format sarif
; EXIT: 1
; STDOUT: "ruleId": "immediate-not-folded"

; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: cp.async.wait_group 2;

declare void @llvm.nvvm.cp.async.wait.group(i32)

define ptx_kernel void @wait() {
  %pending = add i32 1, 1
  call void @llvm.nvvm.cp.async.wait.group(i32 %pending)
  ret void
}
