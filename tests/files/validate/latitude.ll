; Where the IR allows several results, the optimiser's choice is no miscompilation, and each kernel is still compared.
; RUN: ptxshim lower %s --toolchain local --sm 80 --validate-depth 2 -o /dev/null
; STDERR-NOT: miscompiles
; STDERR: validation tested 13 of 13 functions
; STDERR-NOT: inconclusive

@flag = internal addrspace(3) global i32 undef
@text = private constant [2 x i8] c"a\00"
@twin = private unnamed_addr constant [2 x i8] c"a\00"
@names = addrspace(1) global [2 x ptr] [ptr @text, ptr @twin]

declare float @llvm.minnum.f32(float, float)
declare float @llvm.fmuladd.f32(float, float, float)
declare void @llvm.nvvm.barrier0()

define float @contraction(float %a, float %b, float %c) {
  %product = fmul contract float %a, %b
  %sum = fadd contract float %product, %c
  %r = call float @llvm.fmuladd.f32(float %a, float %c, float %sum)
  ret float %r
}

define float @regrouping(float %a, float %b) {
  %sum = fadd fast float %a, %b
  %back = fsub fast float %sum, %a
  %r = fdiv fast float %back, 3.0
  ret float %r
}

define i32 @nan_payload(float %a, float %b) {
  %quotient = fdiv float %a, %b
  %negated = fneg float %quotient
  %r = bitcast float %negated to i32
  ret i32 %r
}

define float @zero_sign(float %a) {
  %negated = fneg float %a
  %r = call float @llvm.minnum.f32(float %a, float %negated)
  ret float %r
}

define float @flushing(float %a, float %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %r = fmul float %a, %b
  ret float %r
}

define i64 @overflow(i32 %a) {
  %slot = alloca i32
  %next = add nsw i32 %a, 1
  store i32 %next, ptr %slot
  %again = load i32, ptr %slot
  %is_greater = icmp sgt i32 %again, %a
  %r = zext i1 %is_greater to i64
  ret i64 %r
}

define i32 @frozen(i32 %a, i32 %amount) {
  %shifted = shl i32 %a, %amount
  %r = freeze i32 %shifted
  ret i32 %r
}

define void @padding(ptr %out, i8 %a) {
  %pair = insertvalue { i8, i32 } undef, i8 %a, 0
  store { i8, i32 } %pair, ptr %out
  ret void
}

; Where an alloca or a private constant lies is the compiler's choice.
define void @addresses(ptr %out) {
  %slot = alloca i32
  store ptr %slot, ptr %out
  %second = getelementptr ptr, ptr %out, i64 1
  store ptr @twin, ptr %second
  ret void
}

; A made-up index can make the store hit the integer, which its type says that it never does.
define i32 @strict_aliasing(ptr %p, i64 %i) {
  store i32 1, ptr %p, !tbaa !3
  %q = getelementptr float, ptr %p, i64 %i
  store float 2.0, ptr %q, !tbaa !4
  %r = load i32, ptr %p, !tbaa !3
  ret i32 %r
}

define internal i32 @restricted(ptr noalias %a, ptr noalias %b) {
  store i32 1, ptr %a
  store i32 2, ptr %b
  %r = load i32, ptr %a
  ret i32 %r
}

define i32 @restrict(ptr %p, i64 %i) {
  %q = getelementptr i32, ptr %p, i64 %i
  %r = call i32 @restricted(ptr %p, ptr %q)
  ret i32 %r
}

; Only 1 is ever stored there, so a thread that has stored nothing may be given 1 too.
define ptx_kernel void @stored_once(ptr %out, i1 %is_first) {
  br i1 %is_first, label %set, label %read
set:
  store i32 1, ptr addrspace(3) @flag
  br label %read
read:
  call void @llvm.nvvm.barrier0()
  %value = load i32, ptr addrspace(3) @flag
  store i32 %value, ptr %out
  ret void
}

declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()

define ptx_kernel void @launch_bounds(ptr %out) {
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %warp = lshr i32 %thread, 5
  store i32 %warp, ptr %out
  ret void
}

!nvvm.annotations = !{!5}
!0 = !{!"types"}
!1 = !{!"int", !0, i64 0}
!2 = !{!"float", !0, i64 0}
!3 = !{!1, !1, i64 0}
!4 = !{!2, !2, i64 0}
!5 = !{ptr @launch_bounds, !"maxntidx", i32 32}
