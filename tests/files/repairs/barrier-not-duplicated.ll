; Jump threading would copy a barrier that is not marked convergent into both paths.
; RUN: ptxshim lower %s --toolchain local --sm 80
; STDOUT: bar.sync 1;
; STDOUT-NOT: bar.sync

; RUN: ptxshim lower %s --toolchain local --sm 80 --without convergent-moved
; STDOUT: bar.sync 1;
; STDOUT: bar.sync 1;

define ptx_kernel void @bracket(ptr addrspace(1) %log, i1 %is_leader) {
  br i1 %is_leader, label %open, label %all
open:
  store volatile i8 40, ptr addrspace(1) %log
  br label %all
all:
  call void asm sideeffect "bar.sync 1;", "~{memory}"()
  br i1 %is_leader, label %close, label %end
close:
  store volatile i8 41, ptr addrspace(1) %log
  br label %end
end:
  ret void
}
