; A kernel that needs more steps than its budget gets them, also behind a guard. A wait for another thread ends early.
; RUN: ptxshim lower %s --toolchain local --sm 80 -o /dev/null
; STDERR: validation tested 2 of 3 functions
; STDERR: reaching 10 of 15 blocks
; STDERR: inconclusive for `waits`: it never ends while one thread runs alone

@flag = addrspace(1) global i32 0

define internal i32 @churn(i32 %seed, i32 %turns) {
entry:
  br label %loop
loop:
  %turn = phi i32 [ 0, %entry ], [ %next, %loop ]
  %state = phi i32 [ %seed, %entry ], [ %mixed, %loop ]
  %high = shl i32 %state, 13
  %mixed = xor i32 %high, %turn
  %next = add i32 %turn, 1
  %more = icmp ult i32 %next, %turns
  br i1 %more, label %loop, label %done
done:
  ret i32 %mixed
}

define internal i32 @descend(i32 %depth) {
  %is_over = icmp eq i32 %depth, 0
  br i1 %is_over, label %bottom, label %deeper
bottom:
  ret i32 7
deeper:
  %less = sub i32 %depth, 1
  %below = call i32 @descend(i32 %less)
  %r = xor i32 %below, %depth
  ret i32 %r
}

define ptx_kernel void @long(ptr %out) {
  %seed = call i32 @descend(i32 500)
  %r = call i32 @churn(i32 %seed, i32 100000)
  store i32 %r, ptr %out
  ret void
}

define ptx_kernel void @guarded(ptr %out, i32 %n) {
  %is_wanted = icmp ugt i32 %n, 1
  br i1 %is_wanted, label %work, label %done
work:
  %r = call i32 @churn(i32 %n, i32 1000)
  store i32 %r, ptr %out
  br label %done
done:
  ret void
}

define internal i32 @peek() {
  %slot = alloca i32
  %seen = load atomic i32, ptr addrspace(1) @flag monotonic, align 4
  store i32 %seen, ptr %slot
  %r = load i32, ptr %slot
  ret i32 %r
}

define ptx_kernel void @waits(ptr %out) {
  br label %look
look:
  %seen = call i32 @peek()
  %is_set = icmp ne i32 %seen, 0
  br i1 %is_set, label %done, label %again
again:
  br label %look
done:
  store i32 %seen, ptr %out
  ret void
}
