; Every kernel is kept, whatever its linkage, and so is each variable that the host can read.
; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/for-host.ll | grep -E -o '(entry|u32) [a-z_]+\b' | sort -u
; STDOUT: entry k entry library_static entry library_template entry static entry template
; STDOUT: u32 errors
; STDOUT: u32 local u32 plain

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/for-host.ll
; STDOUT-NOT: unused
; STDOUT-NOT: secret
; STDOUT: [errors]
; STDOUT: [local]

declare void @report()

define linkonce_odr ptx_kernel void @template() {
  ret void
}

define internal ptx_kernel void @static() {
  ret void
}

define ptx_kernel void @k() {
  call void @report()
  ret void
}
