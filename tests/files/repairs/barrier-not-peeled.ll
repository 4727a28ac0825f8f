; The loop of the case has two entries, and its two barriers must stay two.
; RUN: ptxshim lower tests/cases/wrong/peeled-barrier.ll --toolchain local --sm 80 | grep -c bar.sync
; STDOUT: 2

; An ordinary loop with a barrier is still unrolled.
; RUN: ptxshim lower %s --toolchain local --sm 80 | grep -c bar.sync
; STDOUT: 3

declare void @llvm.nvvm.barrier0()

define ptx_kernel void @rounds(ptr addrspace(1) %out) {
entry:
  br label %round
round:
  %turn = phi i32 [ 0, %entry ], [ %next, %round ]
  store volatile i32 %turn, ptr addrspace(1) %out
  call void @llvm.nvvm.barrier0()
  %next = add i32 %turn, 1
  %more = icmp ult i32 %next, 3
  br i1 %more, label %round, label %done
done:
  ret void
}
