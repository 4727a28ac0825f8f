; The module puts the second field at byte 4, and the back end at byte 8.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: field 1 of `%entry` is at byte 4
; STDERR: but 8
; STDERR: [data-layout]

target datalayout = "e-i64:32-n16:32:64"

%entry = type { i32, i64 }

define ptx_kernel void @clear(ptr addrspace(1) %entry) {
  %value = getelementptr %entry, ptr addrspace(1) %entry, i64 0, i32 1
  store i64 0, ptr addrspace(1) %value
  ret void
}
