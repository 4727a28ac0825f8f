; What no library defines has the address null.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT-NOT: .extern
; STDOUT: 1111;

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/strong.ll
; STDOUT: 2200

; A use that no test guards is refused.
; RUN: sed 's/br i1 %both/br i1 true/' %s | ptxshim lower - --toolchain local --sm 80
; EXIT: 1
; STDERR: `hook` is called but defined nowhere

; RUN: sed -e 's/br i1 %both/br i1 true/' -e 's/call i32 @hook()/add i32 0, 0/' %s | ptxshim lower - --toolchain local --sm 80
; EXIT: 1
; STDERR: `level` is used but defined nowhere

; RUN: ptxshim lower %s --toolchain local --sm 80 --relocatable
; STDOUT: .extern .global .align 4 .u32 level;

@level = extern_weak addrspace(1) constant i32
declare extern_weak i32 @hook()

define ptx_kernel void @k(ptr addrspace(1) %out) {
  %has_hook = icmp ne ptr @hook, null
  %has_level = icmp ne ptr addrspacecast (ptr addrspace(1) @level to ptr), null
  %both = and i1 %has_hook, %has_level
  br i1 %both, label %present, label %absent
present:
  %a = call i32 @hook()
  %b = load i32, ptr addrspacecast (ptr addrspace(1) @level to ptr)
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %out
  ret void
absent:
  store i32 1111, ptr addrspace(1) %out
  ret void
}
