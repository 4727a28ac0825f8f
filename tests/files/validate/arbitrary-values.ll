; An output that inline PTX does not write is some value, and an integer that is cast to an address is a valid one.
; RUN: ptxshim lower %s --toolchain local --sm 80 -o /dev/null
; STDERR: validation tested 2 of 2 functions

define internal noundef i32 @unset() {
  %r = call i32 asm "", "=r"()
  ret i32 %r
}

define ptx_kernel void @overwritten(ptr %out, i32 %n) {
  %any = call i32 @unset()
  %r = call i32 asm "mov.b32 $0, $1;", "=r,r,0"(i32 %n, i32 %any)
  store i32 %r, ptr %out
  ret void
}

define ptx_kernel void @addresses(i64 %out, ptr %table) {
  %to = inttoptr i64 %out to ptr
  %entry = load i64, ptr %table
  %from = inttoptr i64 %entry to ptr addrspace(1)
  %r = load i32, ptr addrspace(1) %from
  store i32 %r, ptr %to
  ret void
}
