; It parses, but a value is used where it is not defined.
; RUN: ptxshim lower %s --toolchain local --sm 80
; EXIT: 1
; STDERR: does not dominate
; STDERR: [invalid-ir]

define ptx_kernel void @early(ptr %out, i32 %x) {
  store i32 %y, ptr %out
  %y = add i32 %x, 1
  ret void
}
