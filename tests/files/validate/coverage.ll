; What could not be run is named with its reason, and an endless loop or a wild pointer ends nothing else.
; RUN: ptxshim lower %s --toolchain local --sm 80 -o /dev/null
; STDERR: validation tested 1 of 4 functions
; STDERR: reaching 3 of 9 blocks; that is no proof
; STDERR: inconclusive for `endless`: it never ends while one thread runs alone
; STDERR: inconclusive for `wild`: the IR reaches undefined behaviour: an access outside any object, at `store volatile
; STDERR: inconclusive for `bottomless`: it takes more steps or memory than the budget allows
; RUN: ptxshim check %s --toolchain local --sm 70,80
; STDOUT: [untested]: validation is inconclusive: it never ends
; STDOUT: in function `endless`
; STDOUT: coverage.ll, in its least covered context: validation tested 1 of 4 functions
; RUN: ptxshim check %s --toolchain local --sm 80 --format json
; STDOUT: "validation": [
; STDOUT: "functions_tested": 1
; STDOUT: "name": "guarded"
; STDOUT: "inconclusive": null
; RUN: ptxshim lower %s --toolchain local --sm 80 --format json
; STDOUT: "refused": false
; STDOUT: "output": "//
; STDOUT: "blocks_reached": 3
; RUN: ptxshim lower %s --toolchain local --sm 80 --no-validate
; STDOUT: .entry guarded
; STDERR-NOT: validation

define ptx_kernel void @guarded(ptr %out, i32 %n) {
  %is_positive = icmp sgt i32 %n, 0
  br i1 %is_positive, label %store, label %done
store:
  store i32 %n, ptr %out
  br label %done
done:
  ret void
dead:
  br label %done
}

define ptx_kernel void @endless(ptr %out) {
  br label %again
again:
  store volatile i32 0, ptr %out
  br label %again
}

define ptx_kernel void @wild() {
  store volatile i32 0, ptr inttoptr (i64 64 to ptr)
  ret void
}

define void @bottomless(ptr %out) {
  br label %deeper
deeper:
  call void @bottomless(ptr %out)
  store volatile i32 0, ptr %out
  ret void
}
