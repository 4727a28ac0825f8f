; The second `activemask` runs on fewer threads than the first, so it may not reuse that result.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: activemask.b32
; STDOUT: bra
; STDOUT: activemask.b32

define ptx_kernel void @narrow(ptr addrspace(1) %out, i1 %goes_on) {
  %all = call i32 asm "activemask.b32 $0;", "=r"() nounwind memory(none)
  store volatile i32 %all, ptr addrspace(1) %out
  br i1 %goes_on, label %some, label %end
some:
  %fewer = call i32 asm "activemask.b32 $0;", "=r"() nounwind memory(none)
  store volatile i32 %fewer, ptr addrspace(1) %out
  br label %end
end:
  ret void
}
