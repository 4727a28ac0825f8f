; How the PTX keeps a private variable, what it calls a global, and when it runs a constructor are no miscompilations.
; RUN: ptxshim lower %s --toolchain local --sm 80 -o /dev/null
; STDERR-NOT: miscompiles
; STDERR: validation tested 6 of 6 functions
; STDERR-NOT: inconclusive

@two_values = internal global i8 3
@from_zero = internal global i8 0
@unread = internal global [2 x i32] zeroinitializer
@constructed = addrspace(1) global i32 1
@"a.b" = addrspace(1) global i32 10
@"a-b" = addrspace(1) global i32 20
@"a_$_b" = addrspace(1) global i32 30
@"c.d" = internal addrspace(1) global i32 40
@"c-d" = internal addrspace(1) global i32 50
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @construct, ptr null }]
@public = alias void (ptr), ptr @behind_alias

define void @construct() {
  %old = load i32, ptr addrspace(1) @constructed
  %new = add i32 %old, 6
  store i32 %new, ptr addrspace(1) @constructed
  ret void
}

define ptx_kernel void @flags(ptr %out, i1 %is_asked) {
  br i1 %is_asked, label %set, label %read
set:
  store i8 7, ptr @two_values
  store i8 9, ptr @from_zero
  br label %read
read:
  %a = load i8, ptr @two_values
  %b = load i8, ptr @from_zero
  %sum = add i8 %a, %b
  store i8 %sum, ptr %out
  ret void
}

; The comparison keeps the variable, and the optimiser drops the store.
define ptx_kernel void @dead_store(ptr %out, ptr %other, i32 %n) {
  store i32 %n, ptr @unread
  %is_same = icmp eq ptr %other, @unread
  %r = zext i1 %is_same to i32
  store i32 %r, ptr %out
  ret void
}

define internal ptx_kernel void @behind_alias(ptr %out) {
  %r = load i32, ptr addrspace(1) @constructed
  store i32 %r, ptr %out
  ret void
}

define ptx_kernel void @"größe"(ptr %out) {
  %a = load i32, ptr addrspace(1) @"a.b"
  store i32 %a, ptr addrspace(1) @"a_$_b"
  %c = load volatile i32, ptr addrspace(1) @"c.d"
  store i32 %c, ptr %out
  ret void
}

define ptx_kernel void @"grüße"(ptr %out) {
  %a = load i32, ptr addrspace(1) @"a-b"
  %c = load volatile i32, ptr addrspace(1) @"c-d"
  %sum = add i32 %a, %c
  store i32 %sum, ptr %out
  ret void
}
