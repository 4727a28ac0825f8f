; `--passes` replaces the default pipeline, and `--emit ll` shows what the back end is given.
; RUN: ptxshim lower %s --toolchain local --sm 80 --emit ll
; STDOUT-NOT: alloca
; STDOUT: store i32 42

; RUN: ptxshim lower %s --toolchain local --sm 80 --emit ll --passes ''
; STDOUT: alloca i32
; STDOUT: mul i32

define ptx_kernel void @product(ptr addrspace(1) %out) {
  %variable = alloca i32
  store i32 6, ptr %variable
  %six = load i32, ptr %variable
  %product = mul i32 %six, 7
  store i32 %product, ptr addrspace(1) %out
  ret void
}
