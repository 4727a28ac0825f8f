; Shared variables start at zero or at their stated value, in a block of any size.
; sm: 60 80
; out: u32 33 0 5 0x0201
; threads: 33
target triple = "nvptx64-nvidia-cuda"

@count = internal addrspace(3) global i32 0
@bins = internal addrspace(3) global [100 x i32] zeroinitializer
@bytes = internal addrspace(3) global [3 x i8] c"\01\02\05"

declare void @llvm.nvvm.barrier0()

define void @arrive() noinline {
  %old = atomicrmw add ptr addrspace(3) @count, i32 1 monotonic
  ret void
}

define ptx_kernel void @k(ptr %out, ptr %in) {
  call void @arrive()
  call void @llvm.nvvm.barrier0()
  %count = load volatile i32, ptr addrspace(3) @count
  %bin = load volatile i32, ptr addrspace(3) getelementptr (i32, ptr addrspace(3) @bins, i32 99)
  %last = load volatile i8, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @bytes, i32 2)
  %pair = load volatile i16, ptr addrspace(3) @bytes, align 1
  store i32 %count, ptr %out
  %bin.to = getelementptr i32, ptr %out, i32 1
  store i32 %bin, ptr %bin.to
  %last.to = getelementptr i32, ptr %out, i32 2
  store i8 %last, ptr %last.to
  %pair.to = getelementptr i32, ptr %out, i32 3
  store i16 %pair, ptr %pair.to
  ret void
}
