; A failed check in a divergent branch is laid out just before a rare block that lies between two barriers.
; Without an `exit` it falls into that block, so before sm_70 the warp reconverges only after the first barrier.
; RUN: ptxshim check %s --toolchain local --sm 60
; EXIT: 1
; STDOUT: [miscompiled]: the PTX has a barrier that the threads of a warp do not reach together
; STDOUT: `ptxshim lower` repairs this

; RUN: ptxshim check %s --toolchain local --sm 70
; STDOUT: 0 repaired, 0 refused

; RUN: ptxshim lower %s --toolchain local --sm 60 -o /dev/null
; STDERR-NOT: miscompiles
; STDERR: validation tested 1 of 1 function

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare void @llvm.nvvm.barrier0()
declare void @llvm.trap()

define ptx_kernel void @k(ptr addrspace(1) %out, i32 %limit) {
entry:
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %own = getelementptr i32, ptr addrspace(1) %out, i32 %t
  %writes = icmp ult i32 %t, 8
  br i1 %writes, label %check, label %meet
check:
  %is_bad = icmp eq i32 %limit, 1000
  br i1 %is_bad, label %fail, label %write
fail:
  call void @llvm.trap()
  unreachable
write:
  store volatile i32 1, ptr addrspace(1) %own
  br label %meet
meet:
  call void @llvm.nvvm.barrier0()
  %is_rare = icmp eq i32 %limit, 2000
  br i1 %is_rare, label %rare, label %again, !prof !0
rare:
  store volatile i32 2, ptr addrspace(1) %own
  br label %again
again:
  call void @llvm.nvvm.barrier0()
  ret void
}

!0 = !{!"branch_weights", i32 0, i32 2000000000}
