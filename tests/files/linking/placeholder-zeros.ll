; CUDA.jl and cuda-oxide write zeros for shared memory that has no initial value. Other zeros are meant.
; RUN: ptxshim lower %s --toolchain local --sm 80 --emit ll --passes ''
; STDOUT-NOT: _initial
; STDOUT: @shmem = internal addrspace(3) global [64 x i8] undef
; STDOUT: @__shared_mem_0 = addrspace(3) global [16 x float] undef

@shmem = internal addrspace(3) global [64 x i8] zeroinitializer, align 32
@__shared_mem_0 = addrspace(3) global [16 x float] zeroinitializer, align 4

define ptx_kernel void @k(ptr addrspace(1) %out) {
  %a = load volatile i32, ptr addrspace(3) @shmem
  %b = load volatile i32, ptr addrspace(3) @__shared_mem_0
  %sum = add i32 %a, %b
  store i32 %sum, ptr addrspace(1) %out
  ret void
}

!julia.kernel = !{!0}
!0 = !{ptr @k}
