; A kernel that validation cannot run is untested in every command and format, although the other kernel is right.
; RUN: ptxshim check %s --toolchain local --sm 80
; STDOUT: local untested
; STDOUT: warning [untested]: validation is inconclusive: the IR reaches undefined behaviour
; STDOUT: in function `wild`
; STDOUT: 1 cell: 0 clean, 0 warned, 0 repaired, 0 refused, 0 skipped, 1 untested
; RUN: ptxshim check %s --toolchain local --sm 80 --deny-warnings --format json
; EXIT: 1
; STDOUT: "clean": 0
; STDOUT: "untested": 1
; RUN: ptxshim check %s --toolchain local --sm 80 --format sarif
; STDOUT: "ruleId": "untested"
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: .entry wild
; STDERR: warning [untested]: validation is inconclusive for `wild`
; RUN: ptxshim lower %s --toolchain local --sm 80 --format json
; STDOUT: "outcome": "untested"
; RUN: ptxshim bisect %s --toolchain local --sm 80 --code miscompiled
; STDOUT-NOT: good
; STDOUT: local untested
; STDOUT: No outcome is known to be bad
; RUN: ptxshim bisect %s --toolchain local --sm 80 --code miscompiled --format json
; STDOUT: "good": false
; RUN: ptxshim bisect %s --toolchain local --sm 80 --code untested
; STDOUT: local BAD
; STDOUT: it is bad before any pass has run
;
; Without validation no cell is clean either. The user chose that, so it fails nothing.
; RUN: ptxshim check %s --toolchain local --sm 80 --no-validate --format sarif
; STDOUT: untested: `--no-validate`

define ptx_kernel void @fine(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}

define ptx_kernel void @wild() {
  store volatile i32 0, ptr inttoptr (i64 64 to ptr)
  ret void
}
