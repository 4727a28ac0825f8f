; ptxas would only warn, and read zeros.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: `counter` is used but defined nowhere
; STDERR: [undefined-variable]

; RUN: ptxshim lower %s --toolchain local --sm 80 --relocatable
; STDOUT: .extern .global .align 4 .u32 counter;

; An unused one, and dynamic shared memory, need no definition.
; RUN: sed /^@pointer/d %s | ptxshim lower - --toolchain local --sm 80 --passes ''
; STDOUT: dynamic[];
; STDERR-NOT: warns

; RUN: sed -e /^@pointer/d -e 's/0 x i32/8 x i32/' %s | ptxshim lower - --toolchain local --sm 80
; EXIT: 1
; STDERR: in function `k`: `dynamic` is used but defined nowhere

@counter = external addrspace(1) global i32
@dynamic = external addrspace(3) global [0 x i32]
@pointer = addrspace(1) global ptr addrspace(1) @counter

define ptx_kernel void @k(i32 %x) {
  store i32 %x, ptr addrspace(3) @dynamic
  ret void
}
