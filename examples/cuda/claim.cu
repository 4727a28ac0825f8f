// The blocks of a cluster race to claim a slot, meet, and then each reads who won.
// clang 15 has no builtin for the cluster barrier, and its LLVM knows neither that nor sm_90.
//
// claim.ll is this file after:
//   clang-15 -x cuda --cuda-device-only --cuda-gpu-arch=sm_80 -nocudainc -nocudalib -O1 -S -emit-llvm claim.cu

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))

extern "C" {
__device__ unsigned ptxshim_thread_idx_x();
__device__ unsigned ptxshim_block_idx_x();
__device__ void ptxshim_cluster_arrive();
__device__ void ptxshim_cluster_wait();
__device__ unsigned short ptxshim_atomic_cas_u16(unsigned short *address, unsigned short expected,
                                                 unsigned short desired);
}

extern "C" __global__ void claim(unsigned short *slot, unsigned short *winners) {
  unsigned block = ptxshim_block_idx_x();
  bool is_leader = ptxshim_thread_idx_x() == 0;
  if (is_leader)
    ptxshim_atomic_cas_u16(slot, 0, block + 1);
  ptxshim_cluster_arrive();
  ptxshim_cluster_wait();
  if (is_leader)
    winners[block] = *slot;
}
