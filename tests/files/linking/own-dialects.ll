; Each module means what its own front end does.
; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/rust.ll --dialect nvvm
; STDOUT-NOT: fma
; STDOUT: fence.sc.sys
; STDOUT: .sys.global.or
; STDOUT: .sys.global.and

; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/rust.ll --dialect cuda
; STDOUT: fence.sc.sys
; STDOUT: .sys.global.or

; RUN: ptxshim lower tests/files/linking/inputs/rust.ll --toolchain local --sm 80 --dialect cuda
; STDOUT: fence.sc.sys

; NVVM IR keeps a stated ordering. Without one, an update is device-wide where libNVVM makes it so.
; RUN: ptxshim lower %s --toolchain local --sm 80 --link tests/files/linking/inputs/nvvm.ll
; STDOUT: .sys.global.xor
; STDOUT: atom.acq_rel.sys.global.or
; STDOUT-NOT: .sys
; STDOUT: global.and
; STDOUT: fma.rn.f32

; RUN: ptxshim lower %s --toolchain local --sm 100 --link tests/files/linking/inputs/nvvm.ll
; STDOUT: .sys.global.and

declare float @publish(ptr addrspace(1), float)

define ptx_kernel void @k(ptr addrspace(1) %flag, ptr addrspace(1) %out, float %x) {
  %1 = atomicrmw xor ptr addrspace(1) %flag, i32 4 monotonic
  %y = call float @publish(ptr addrspace(1) %flag, float %x)
  store float %y, ptr addrspace(1) %out
  ret void
}
