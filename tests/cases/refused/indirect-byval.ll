; Passes a record by value through a function pointer, and directly to the same function, which changes its copy.
; Right outcome: both calls get a copy of their own.
; sm: 80
; in: u32 4 5
; out: u32 10 10
target triple = "nvptx64-nvidia-cuda"

@hook = addrspace(1) global ptr @raised_sum

define i32 @raised_sum(ptr byval([2 x i32]) align 4 %pair) noinline {
  %first = load i32, ptr %pair
  %raised = add i32 %first, 1
  store volatile i32 %raised, ptr %pair
  %at = getelementptr i32, ptr %pair, i64 1
  %second = load i32, ptr %at
  %sum = add i32 %raised, %second
  ret i32 %sum
}

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
  %pair = addrspacecast ptr addrspace(1) %in to ptr
  %callee = load ptr, ptr addrspace(1) @hook
  %indirect = call i32 %callee(ptr byval([2 x i32]) align 4 %pair)
  store i32 %indirect, ptr addrspace(1) %out
  %direct = call i32 @raised_sum(ptr byval([2 x i32]) align 4 %pair)
  %second = getelementptr i32, ptr addrspace(1) %out, i64 1
  store i32 %direct, ptr addrspace(1) %second
  ret void
}
