; RUN: ptxshim lower %s --toolchain local --sm 75
; EXIT: 1
; STDERR: `llvm.nvvm.redux.sync.xor` needs sm_80 or newer, and the target is sm_75
; STDERR: [intrinsic-unavailable]

; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: redux.sync.xor.b32

declare i32 @llvm.nvvm.redux.sync.xor(i32, i32)

define ptx_kernel void @parity(ptr addrspace(1) %out, i32 %x) {
  %parity = call i32 @llvm.nvvm.redux.sync.xor(i32 %x, i32 -1)
  store i32 %parity, ptr addrspace(1) %out
  ret void
}
