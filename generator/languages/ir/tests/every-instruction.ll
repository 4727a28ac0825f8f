%pair = type { i32, [2 x float] }

define i32 @arithmetic(i32 %a, i64 %b, float %x, <2 x i16> %v) {
  %add = add nuw nsw i32 %a, -7
  %div = udiv exact i32 %add, 4
  %or = or disjoint i32 %div, 1
  %wide = zext nneg i32 %or to i64
  %big = sext i64 %wide to i200
  %huge = xor i200 %big, -340282366920938463463374607431768211457
  %narrow = trunc nuw i200 %huge to i32
  %sum = fadd fast float %x, 0x3FB99999A0000000
  %negated = fneg nnan float %sum
  %long = fpext float %negated to double
  %short = fptrunc double %long to half
  %scaled = fmul nsz arcp half %short, 0xH3555
  %whole = fptosi half %scaled to i32
  %bits = bitcast <2 x i16> %v to float
  %less = fcmp olt float %bits, -2.5e+00
  %same = icmp eq <2 x i16> %v, <i16 1, i16 poison>
  %picked = select <2 x i1> %same, <2 x i16> %v, <2 x i16> zeroinitializer
  %mixed = shufflevector <2 x i16> %picked, <2 x i16> splat (i16 3), <4 x i32> <i32 0, i32 3, i32 poison, i32 1>
  %lane = extractelement <4 x i16> %mixed, i64 %b
  %put = insertelement <2 x i16> undef, i16 %lane, i32 1
  %either = select i1 %less, i32 %whole, i32 %narrow
  %frozen = freeze i32 %either
  ret i32 %frozen
}

define void @memory(ptr %p, ptr addrspace(3) %s, i32 %n, ptr %f) {
  %slot = alloca %pair, i32 %n, align 8
  %field = getelementptr inbounds %pair, ptr %slot, i64 0, i32 1, i32 %n
  %x = load volatile float, ptr %field, align 4, !invariant.load !{}
  %pair = insertvalue %pair { i32 1, [2 x float] [float 1.0, float 0.0] }, float %x, 1, 0
  %first = extractvalue %pair %pair, 0
  store atomic i32 %first, ptr addrspace(3) %s syncscope("block") release, align 4
  %seen = load atomic i32, ptr %p acquire, align 4
  %old = atomicrmw volatile umax ptr %p, i32 %seen monotonic
  %total = atomicrmw fadd ptr %p, float %x seq_cst, align 4
  %swapped = cmpxchg weak ptr %p, i32 %old, i32 0 acq_rel monotonic
  fence syncscope("device") seq_cst
  %generic = addrspacecast ptr addrspace(3) %s to ptr
  %address = ptrtoint ptr %generic to i64
  %back = inttoptr i64 %address to ptr
  store [3 x i8] c"a\0A\22", ptr %back
  store i64 ptrtoint (ptr getelementptr (i32, ptr null, i32 1) to i64), ptr %p
  %next = va_arg ptr %p, double
  %lanes = tail call { i32, i32 } asm sideeffect "mov.b64 {$0, $1}, $2;", "=r,=r,l,~{memory}"(i64 %address)
  call void (i32, ...) %f(i32 %n, double %next) [ "tag"(i32 1) ]
  ret void
}

define i32 @control(i32 %a, i1 %c) {
entry:
  br i1 %c, label %left, label %right
left:
  %double = shl i32 %a, 1
  br label %head
right:
  switch i32 %a, label %never [ i32 1, label %head i32 2, label %head i32 3, label %done ]
head:
  %i = phi i32 [ %double, %left ], [ 0, %right ], [ 0, %right ], [ %next, %head ]
  %next = sub i32 %i, 1
  %more = icmp sgt i32 %next, 0
  br i1 %more, label %head, label %done
never:
  unreachable
done:
  %result = phi i32 [ %a, %right ], [ %next, %head ]
  ret i32 %result
}
