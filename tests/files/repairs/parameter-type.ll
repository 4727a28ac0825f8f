; A parameter keeps its size and alignment, whatever type it travels as.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: .param .align 16 .b8 second_param_1[32]
; STDOUT: [second_param_1+16]

define ptx_kernel void @second(ptr addrspace(1) %out, [2 x i128] %pair) {
  %second = extractvalue [2 x i128] %pair, 1
  store i128 %second, ptr addrspace(1) %out
  ret void
}
