; A shim that the target lacks is no error in code that `__nvvm_reflect` makes dead.
; RUN: ptxshim lower %s --toolchain local --sm 90
; STDOUT-NOT: bar.sync
; STDOUT: barrier.cluster.wait;

; RUN: ptxshim lower %s --toolchain local --sm 89
; STDOUT-NOT: barrier.cluster
; STDOUT: bar.sync 0;

@key = private constant [12 x i8] c"__CUDA_ARCH\00"

declare i32 @__nvvm_reflect(ptr)
declare void @ptxshim_cluster_wait()
declare void @ptxshim_sync_threads()

define ptx_kernel void @meet() {
  %architecture = call i32 @__nvvm_reflect(ptr @key)
  %has_clusters = icmp sge i32 %architecture, 900
  br i1 %has_clusters, label %cluster, label %block
cluster:
  call void @ptxshim_cluster_wait()
  ret void
block:
  call void @ptxshim_sync_threads()
  ret void
}
