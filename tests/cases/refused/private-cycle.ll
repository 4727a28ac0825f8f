; Walks a ring of two private nodes in the generic address space.
; Right outcome: one of them is declared before the other names it.
; sm: 80
; in: u64 3
; out: u64 20
target triple = "nvptx64-nvidia-cuda"

@node.first = private global { ptr, i64 } { ptr @node.second, i64 10 }
@node.second = private global { ptr, i64 } { ptr @node.first, i64 20 }

define ptx_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %in) {
entry:
  %steps = load i64, ptr addrspace(1) %in
  br label %walk
walk:
  %node = phi ptr [ @node.first, %entry ], [ %next, %walk ]
  %done = phi i64 [ 0, %entry ], [ %more, %walk ]
  %next = load volatile ptr, ptr %node
  %more = add i64 %done, 1
  %goes.on = icmp ult i64 %more, %steps
  br i1 %goes.on, label %walk, label %end
end:
  %at = getelementptr i8, ptr %next, i64 8
  %r = load i64, ptr %at
  store i64 %r, ptr addrspace(1) %out
  ret void
}
