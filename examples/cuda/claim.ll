; ModuleID = 'claim.cu'
source_filename = "claim.cu"
target datalayout = "e-i64:64-i128:128-v16:16-v32:32-n16:32:64"
target triple = "nvptx64-nvidia-cuda"

; Function Attrs: convergent mustprogress norecurse nounwind
define dso_local void @claim(ptr noundef %0, ptr nocapture noundef writeonly %1) local_unnamed_addr #0 {
  %3 = tail call i32 @ptxshim_block_idx_x() #2
  %4 = tail call i32 @ptxshim_thread_idx_x() #2
  %5 = icmp eq i32 %4, 0
  br i1 %5, label %6, label %10

6:                                                ; preds = %2
  %7 = trunc i32 %3 to i16
  %8 = add i16 %7, 1
  %9 = tail call zeroext i16 @ptxshim_atomic_cas_u16(ptr noundef %0, i16 noundef zeroext 0, i16 noundef zeroext %8) #2
  br label %10

10:                                               ; preds = %6, %2
  tail call void @ptxshim_cluster_arrive() #2
  tail call void @ptxshim_cluster_wait() #2
  br i1 %5, label %11, label %15

11:                                               ; preds = %10
  %12 = load i16, ptr %0, align 2, !tbaa !5
  %13 = zext i32 %3 to i64
  %14 = getelementptr inbounds i16, ptr %1, i64 %13
  store i16 %12, ptr %14, align 2, !tbaa !5
  br label %15

15:                                               ; preds = %11, %10
  ret void
}

; Function Attrs: convergent nounwind
declare dso_local i32 @ptxshim_block_idx_x() local_unnamed_addr #1

; Function Attrs: convergent nounwind
declare dso_local i32 @ptxshim_thread_idx_x() local_unnamed_addr #1

; Function Attrs: convergent nounwind
declare dso_local zeroext i16 @ptxshim_atomic_cas_u16(ptr noundef, i16 noundef zeroext, i16 noundef zeroext) local_unnamed_addr #1

; Function Attrs: convergent nounwind
declare dso_local void @ptxshim_cluster_arrive() local_unnamed_addr #1

; Function Attrs: convergent nounwind
declare dso_local void @ptxshim_cluster_wait() local_unnamed_addr #1

attributes #0 = { convergent mustprogress norecurse nounwind "frame-pointer"="all" "min-legal-vector-width"="0" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx42,+sm_80" }
attributes #1 = { convergent nounwind "frame-pointer"="all" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="sm_80" "target-features"="+ptx42,+sm_80" }
attributes #2 = { convergent nounwind }

!nvvm.annotations = !{!0}
!llvm.module.flags = !{!1, !2, !3}
!llvm.ident = !{!4}

!0 = !{ptr @claim, !"kernel", i32 1}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 4, !"nvvm-reflect-ftz", i32 0}
!3 = !{i32 7, !"frame-pointer", i32 2}
!4 = !{!"clang version 15.0.7 (https://github.com/conda-forge/clangdev-feedstock 7546975a4a926b2b6b05f442d73827ff01b1ae76)"}
!5 = !{!6, !6, i64 0}
!6 = !{!"short", !7, i64 0}
!7 = !{!"omnipotent char", !8, i64 0}
!8 = !{!"Simple C++ TBAA"}
