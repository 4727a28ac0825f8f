; The largest common variable wins, and a strong definition beats it or an available_externally copy.
; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/common.ll --link tests/files/linking/inputs/strong.ll | LC_ALL=C sort
; STDOUT-NOT: idle
; STDOUT: .b8 buffer[32];
; STDOUT: .common .global .align 4 .u32 tally;
; STDOUT: level = 2000;

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/common.ll --link tests/files/linking/inputs/strong.ll
; STDOUT-NOT: .extern
; STDOUT: 200;

@buffer = common addrspace(1) global [2 x i32] zeroinitializer
@tally = external addrspace(1) global i32

define available_externally i32 @hook() noinline {
  ret i32 100
}

define ptx_kernel void @k() {
  %value = call i32 @hook()
  store i32 %value, ptr addrspace(1) @buffer
  store i32 %value, ptr addrspace(1) @tally
  ret void
}
