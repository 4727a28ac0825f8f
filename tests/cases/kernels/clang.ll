; clang 20's output at -O2 for five small kernels: a scaled sum, a hash, a reduction, a binary search and a quantiser.
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

@_ZZ6reduceE4part = internal unnamed_addr addrspace(3) global [32 x i32] undef, align 4

define dso_local ptx_kernel void @scale(ptr nocapture noundef %0, ptr nocapture noundef readonly %1, float noundef %2, i32 noundef %3) local_unnamed_addr #0 {
  %5 = tail call range(i32 0, 2147483647) i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
  %6 = tail call range(i32 1, 1025) i32 @llvm.nvvm.read.ptx.sreg.ntid.x()
  %7 = mul nuw nsw i32 %5, %6
  %8 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %9 = add nuw nsw i32 %7, %8
  %10 = icmp slt i32 %9, %3
  br i1 %10, label %11, label %20

11:                                               ; preds = %4
  %12 = zext nneg i32 %9 to i64
  %13 = getelementptr inbounds nuw float, ptr %1, i64 %12
  %14 = load float, ptr %13, align 4, !tbaa !8
  %15 = fmul contract float %2, %14
  %16 = getelementptr inbounds nuw float, ptr %0, i64 %12
  %17 = load float, ptr %16, align 4, !tbaa !8
  %18 = fmul contract float %17, 2.500000e-01
  %19 = fadd contract float %15, %18
  store float %19, ptr %16, align 4, !tbaa !8
  br label %20

20:                                               ; preds = %11, %4
  ret void
}

declare noundef i32 @llvm.nvvm.read.ptx.sreg.ctaid.x() #1

declare noundef i32 @llvm.nvvm.read.ptx.sreg.ntid.x() #1

declare noundef i32 @llvm.nvvm.read.ptx.sreg.tid.x() #1

define dso_local ptx_kernel void @hash(ptr nocapture noundef writeonly %0, ptr nocapture noundef readonly %1, i32 noundef %2) local_unnamed_addr #2 {
  %4 = icmp sgt i32 %2, 0
  br i1 %4, label %12, label %5

5:                                                ; preds = %12, %3
  %6 = phi i64 [ -3750763034362895579, %3 ], [ %20, %12 ]
  %7 = lshr i64 %6, 29
  %8 = xor i64 %7, %6
  %9 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %10 = zext nneg i32 %9 to i64
  %11 = getelementptr inbounds nuw i64, ptr %0, i64 %10
  store i64 %8, ptr %11, align 8, !tbaa !12
  ret void

12:                                               ; preds = %3, %12
  %13 = phi i32 [ %21, %12 ], [ 0, %3 ]
  %14 = phi i64 [ %20, %12 ], [ -3750763034362895579, %3 ]
  %15 = zext nneg i32 %13 to i64
  %16 = getelementptr inbounds nuw i8, ptr %1, i64 %15
  %17 = load i8, ptr %16, align 1, !tbaa !14
  %18 = zext i8 %17 to i64
  %19 = xor i64 %14, %18
  %20 = mul i64 %19, 1099511628211
  %21 = add nuw nsw i32 %13, 1
  %22 = icmp eq i32 %21, %2
  br i1 %22, label %5, label %12, !llvm.loop !15
}

define dso_local ptx_kernel void @reduce(ptr nocapture noundef %0, ptr nocapture noundef readonly %1) local_unnamed_addr #3 {
  %3 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %4 = zext nneg i32 %3 to i64
  %5 = getelementptr inbounds nuw i16, ptr %1, i64 %4
  %6 = load i16, ptr %5, align 2, !tbaa !18
  %7 = sdiv i16 %6, 3
  %8 = sext i16 %7 to i32
  %9 = tail call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %8, i32 16, i32 31)
  %10 = add nsw i32 %9, %8
  %11 = tail call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %10, i32 8, i32 31)
  %12 = add nsw i32 %11, %10
  %13 = tail call i32 @llvm.nvvm.shfl.sync.down.i32(i32 -1, i32 %12, i32 4, i32 31)
  %14 = and i32 %3, 31
  %15 = icmp eq i32 %14, 0
  br i1 %15, label %16, label %21

16:                                               ; preds = %2
  %17 = add nsw i32 %13, %12
  %18 = lshr exact i32 %3, 5
  %19 = zext nneg i32 %18 to i64
  %20 = getelementptr inbounds nuw [32 x i32], ptr addrspacecast (ptr addrspace(3) @_ZZ6reduceE4part to ptr), i64 0, i64 %19
  store i32 %17, ptr %20, align 4, !tbaa !20
  br label %21

21:                                               ; preds = %16, %2
  tail call void @llvm.nvvm.barrier0()
  %22 = icmp eq i32 %3, 0
  br i1 %22, label %23, label %28

23:                                               ; preds = %21
  %24 = load i32, ptr addrspacecast (ptr addrspace(3) @_ZZ6reduceE4part to ptr), align 4, !tbaa !20
  %25 = load i32, ptr getelementptr inbounds nuw (i8, ptr addrspacecast (ptr addrspace(3) @_ZZ6reduceE4part to ptr), i64 4), align 4, !tbaa !20
  %26 = tail call i32 @llvm.smax.i32(i32 %24, i32 %25)
  %27 = atomicrmw add ptr %0, i32 %26 seq_cst, align 4
  br label %28

28:                                               ; preds = %23, %21
  ret void
}

declare i32 @llvm.nvvm.shfl.sync.down.i32(i32, i32, i32, i32) #4

declare void @llvm.nvvm.barrier0() #5

define dso_local ptx_kernel void @search(ptr nocapture noundef writeonly %0, ptr nocapture noundef readonly %1, i32 noundef %2, i32 noundef %3) local_unnamed_addr #2 {
  %5 = icmp sgt i32 %3, 0
  br i1 %5, label %6, label %19

6:                                                ; preds = %4, %6
  %7 = phi i32 [ %17, %6 ], [ %3, %4 ]
  %8 = phi i32 [ %16, %6 ], [ 0, %4 ]
  %9 = add nuw nsw i32 %7, %8
  %10 = lshr i32 %9, 1
  %11 = zext nneg i32 %10 to i64
  %12 = getelementptr inbounds nuw i32, ptr %1, i64 %11
  %13 = load i32, ptr %12, align 4, !tbaa !20
  %14 = icmp slt i32 %13, %2
  %15 = add nuw nsw i32 %10, 1
  %16 = select i1 %14, i32 %15, i32 %8
  %17 = select i1 %14, i32 %7, i32 %10
  %18 = icmp slt i32 %16, %17
  br i1 %18, label %6, label %19, !llvm.loop !22

19:                                               ; preds = %6, %4
  %20 = phi i32 [ 0, %4 ], [ %16, %6 ]
  store i32 %20, ptr %0, align 4, !tbaa !20
  ret void
}

define dso_local ptx_kernel void @quantise(ptr nocapture noundef writeonly %0, ptr nocapture noundef readonly %1, double noundef %2) local_unnamed_addr #0 {
  %4 = tail call range(i32 0, 1024) i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %5 = zext nneg i32 %4 to i64
  %6 = getelementptr inbounds nuw double, ptr %1, i64 %5
  %7 = load double, ptr %6, align 8, !tbaa !23
  %8 = fdiv contract double %7, %2
  %9 = fadd contract double %8, -5.000000e-01
  %10 = fptosi double %9 to i32
  %11 = tail call i32 @llvm.smin.i32(i32 %10, i32 100)
  %12 = tail call i32 @llvm.smax.i32(i32 %11, i32 -100)
  %13 = trunc nsw i32 %12 to i8
  %14 = getelementptr inbounds nuw i8, ptr %0, i64 %5
  store i8 %13, ptr %14, align 1, !tbaa !14
  ret void
}

declare i32 @llvm.smax.i32(i32, i32) #6

declare i32 @llvm.smin.i32(i32, i32) #6

attributes #0 = { mustprogress nofree norecurse nosync nounwind willreturn memory(argmem: readwrite) "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx78,+sm_80" "uniform-work-group-size"="true" }
attributes #1 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #2 = { mustprogress nofree norecurse nosync nounwind memory(argmem: readwrite) "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx78,+sm_80" "uniform-work-group-size"="true" }
attributes #3 = { convergent mustprogress norecurse nounwind "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx78,+sm_80" "uniform-work-group-size"="true" }
attributes #4 = { convergent nocallback nounwind memory(inaccessiblemem: readwrite) }
attributes #5 = { convergent nocallback nounwind }
attributes #6 = { nocallback nofree nosync nounwind speculatable willreturn memory(none) }

!nvvm.annotations = !{!0, !1, !2, !3, !4}
!llvm.module.flags = !{!5, !6, !7}

!0 = !{ptr @scale}
!1 = !{ptr @hash}
!2 = !{ptr @reduce}
!3 = !{ptr @search}
!4 = !{ptr @quantise}
!5 = !{i32 1, !"wchar_size", i32 4}
!6 = !{i32 4, !"nvvm-reflect-ftz", i32 0}
!7 = !{i32 7, !"frame-pointer", i32 2}
!8 = !{!9, !9, i64 0}
!9 = !{!"float", !10, i64 0}
!10 = !{!"omnipotent char", !11, i64 0}
!11 = !{!"Simple C++ TBAA"}
!12 = !{!13, !13, i64 0}
!13 = !{!"long long", !10, i64 0}
!14 = !{!10, !10, i64 0}
!15 = distinct !{!15, !16, !17}
!16 = !{!"llvm.loop.mustprogress"}
!17 = !{!"llvm.loop.unroll.disable"}
!18 = !{!19, !19, i64 0}
!19 = !{!"short", !10, i64 0}
!20 = !{!21, !21, i64 0}
!21 = !{!"int", !10, i64 0}
!22 = distinct !{!22, !16}
!23 = !{!24, !24, i64 0}
!24 = !{!"double", !10, i64 0}
