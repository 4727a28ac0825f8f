; The C and C++ libraries' functions that front ends call by themselves, and that the GPU lacks.

define i32 @memcmp(ptr %left, ptr %right, i64 %size) {
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %compare ]
  %is_over = icmp eq i64 %index, %size
  br i1 %is_over, label %done, label %compare
compare:
  %left.at = getelementptr i8, ptr %left, i64 %index
  %right.at = getelementptr i8, ptr %right, i64 %index
  %left.byte = load i8, ptr %left.at
  %right.byte = load i8, ptr %right.at
  %left.value = zext i8 %left.byte to i32
  %right.value = zext i8 %right.byte to i32
  %difference = sub i32 %left.value, %right.value
  %next = add i64 %index, 1
  %is_equal = icmp eq i32 %difference, 0
  br i1 %is_equal, label %test, label %done
done:
  %result = phi i32 [ 0, %test ], [ %difference, %compare ]
  ret i32 %result
}

define i32 @bcmp(ptr %left, ptr %right, i64 %size) {
  %result = call i32 @memcmp(ptr %left, ptr %right, i64 %size)
  ret i32 %result
}

define i64 @strlen(ptr %text) {
entry:
  br label %test
test:
  %index = phi i64 [ 0, %entry ], [ %next, %test ]
  %at = getelementptr i8, ptr %text, i64 %index
  %byte = load i8, ptr %at
  %next = add i64 %index, 1
  %is_over = icmp eq i8 %byte, 0
  br i1 %is_over, label %done, label %test
done:
  ret i64 %index
}

; A vtable holds these in the place of a function that no valid program calls.

define void @__cxa_pure_virtual() {
  call void @llvm.trap()
  unreachable
}

define void @__cxa_deleted_virtual() {
  call void @llvm.trap()
  unreachable
}

declare void @llvm.trap()
