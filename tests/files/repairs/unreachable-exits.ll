; A block that never returns ends in `exit`, so that ptxas sees no path from it to the barrier.
; RUN: ptxshim lower %s --toolchain local --sm 60 --relocatable
; STDOUT: .entry guarded(
; STDOUT: call.uni
; STDOUT: exit;

declare void @report() noreturn
declare void @ptxshim_sync_threads()

define ptx_kernel void @guarded(i1 %is_valid) {
  br i1 %is_valid, label %good, label %bad
bad:
  call void @report()
  unreachable
good:
  call void @ptxshim_sync_threads()
  ret void
}
