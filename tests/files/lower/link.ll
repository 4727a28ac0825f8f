; A library gives only the functions that are used. Without one, the call is refused unless it is linked later.
; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/lower/inputs/library.ll
; STDOUT-NOT: unused
; STDOUT-NOT: .extern
; STDOUT: .entry scale(
; STDOUT: 1234;

; RUN: ptxshim lower %s --toolchain local --sm 80 --relocatable
; STDOUT: .extern .func
; STDOUT: scaled

; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `scale`: `scaled` is called but defined nowhere
; STDERR: [undefined-function]

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/lower/inputs/library.ll --link tests/files/lower/inputs/library.ll
; EXIT: 1
; STDERR: [unlinkable-library]

declare i32 @scaled(i32)

define ptx_kernel void @scale(ptr addrspace(1) %out, i32 %x) {
  %y = call i32 @scaled(i32 %x)
  store i32 %y, ptr addrspace(1) %out
  ret void
}
