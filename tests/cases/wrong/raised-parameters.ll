; Both ends of a call agree on parameters that are aligned to more than their types.
; sm: 80
; in: u32 1 2 3 4 5
; out: u32 7
target triple = "nvptx64-nvidia-cuda"

define i32 @sum(i8 %pad, { i32, i32 } alignstack(16) %pair, ptr byval([3 x i32]) %triple) noinline {
  %x = extractvalue { i32, i32 } %pair, 1
  %y.at = getelementptr i32, ptr %triple, i32 2
  %y = load i32, ptr %y.at
  %sum = add i32 %x, %y
  ret i32 %sum
}

define ptx_kernel void @k(ptr %out, ptr %in) {
  %pair = load { i32, i32 }, ptr %in
  %triple = getelementptr i32, ptr %in, i32 2
  %sum = call i32 @sum(i8 0, { i32, i32 } %pair, ptr byval([3 x i32]) %triple)
  store i32 %sum, ptr %out
  ret void
}

!nvvm.annotations = !{!0}
!0 = !{ptr @sum, !"align", i32 196624}
