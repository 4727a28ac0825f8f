// A sample of each family, twice: as a shim, and as CUDA's own intrinsic or cuda::ptx. Where CUDA has neither, the
// other side is the inline PTX that libraries use.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <cuda_pipeline.h>
#include <ptxshim.cuh>
#include <stdint.h>

using namespace ptxshim;

#define KERNEL(name, ...)                                                                                          \
    extern "C" __global__ void name([[maybe_unused]] u32* u, [[maybe_unused]] u64* l, [[maybe_unused]] float* f,   \
                                    [[maybe_unused]] double* d, [[maybe_unused]] half2* h, [[maybe_unused]] u32 n) { \
        [[maybe_unused]] __shared__ __align__(128) u32 tile[64];                                                   \
        [[maybe_unused]] __shared__ uint64_t barrier;                                                              \
        __VA_ARGS__;                                                                                               \
    }
#define PAIR(shim, ours, ...) KERNEL(ours_##shim, ours) KERNEL(theirs_##shim, __VA_ARGS__)

// A macro argument cannot hold the comma of a structured binding.
template <class Both> __device__ int split(Both both, bool& second) {
    const auto [value, predicate] = both;
    second = predicate;
    return value;
}

PAIR(cp_async_bypass_l1, cp_async_bypass_l1(tile, u), __pipeline_memcpy_async(tile, u, 16))
PAIR(cp_async_wait_group, cp_async_wait_group<1>(), __pipeline_wait_prior(1))
PAIR(atomic_add_u32, u[1] = atomic_add_u32(u + n, u[2]), u[1] = atomicAdd(u + n, u[2]))
PAIR(atomic_max_u32, atomic_max_u32(u + u[1], n), atomicMax(u + u[1], n))
PAIR(atomic_add_f32, f[1] = atomic_add_f32(f + n, f[2]), f[1] = atomicAdd(f + n, f[2]))
PAIR(atomic_cas_u64, l[1] = atomic_cas_u64(l, l[2], n), l[1] = atomicCAS(l, l[2], n))
PAIR(atomic_exchange_u32, *u = atomic_exchange_u32(tile + n, u[1]), *u = atomicExch(tile + n, u[1]))
PAIR(sync_threads_count, *u = sync_threads_count(n > u[1]), *u = __syncthreads_count(n > u[1]))
PAIR(sync_warp, sync_warp(n), __syncwarp(n))
PAIR(fence_seq_cst_device, fence_seq_cst_device(), __threadfence())
PAIR(fma_rz_f32, *f = fma_rz_f32(f[1], f[2], f[3]), *f = __fmaf_rz(f[1], f[2], f[3]))
PAIR(sin_approx_f32, *f = sin_approx_f32(f[1]), *f = __sinf(f[1]))
PAIR(div_rn_f64, *d = div_rn_f64(d[1], d[2]), *d = __ddiv_rn(d[1], d[2]))
PAIR(f32_to_i32_rn, *u = f32_to_i32_rn(*f), *u = __float2int_rn(*f))
PAIR(fma_f16x2, *h = fma_f16x2(h[1], h[2], h[3]), *h = __hfma2(h[1], h[2], h[3]))
PAIR(f32_to_bf16, *(bf16*)u = f32_to_bf16(*f), *(bf16*)u = __float2bfloat16(*f))
PAIR(f32_to_e4m3x2, *(u16*)u = f32_to_e4m3x2(f[0], f[2]), *(u16*)u = __nv_cvt_float2_to_fp8x2({f[0], f[2]}, __NV_SATFINITE, __NV_E4M3))
PAIR(add_rz_f32x2, const auto sum = (add_rz_f32x2<Subnormals::keep>({f[0], f[1]}, {f[2], f[3]})); f[4] = sum[0]; f[5] = sum[1],
     const float low = __fadd_rz(f[0], f[2]), high = __fadd_rz(f[1], f[3]); f[4] = low; f[5] = high)
PAIR(thread_idx_x, f[thread_idx_x() / 32 % 64] = 0, f[threadIdx.x / 32 % 64] = 0)
PAIR(clock64, *l = ptxshim::clock64(), *l = ::clock64())
PAIR(dp4a_u32, *u = dp4a_u32(u[1], u[2], n), *u = __dp4a(u[1], u[2], n))
PAIR(popcount_u64, *u = popcount_u64(*l), *u = __popcll(*l))
PAIR(funnel_shift_left, *u = funnel_shift_left(u[1], u[2], n), *u = __funnelshift_l(u[2], u[1], n))
PAIR(leading_zeros_u32, *u = leading_zeros_u32(u[1]), *u = __clz(u[1]))
PAIR(load_readonly_f32, *f = load_readonly_f32(f + n), *f = __ldg(f + n))
PAIR(nanosleep, ptxshim::nanosleep(n), asm volatile("nanosleep.u32 %0;" ::"r"(n)))
PAIR(shuffle_down_f32, *f = shuffle_down_f32(~0u, f[1], n), *f = __shfl_down_sync(~0u, f[1], n))
PAIR(shuffle_xor_u64, *l = shuffle_xor_u64(~0u, l[1], n), *l = __shfl_xor_sync(~0u, l[1], n))
PAIR(vote_ballot, *u = vote_ballot(~0u, n > u[1]), *u = __ballot_sync(~0u, n > u[1]))
PAIR(redux_add_u32, *u = redux_add_u32(~0u, u[1]), *u = __reduce_add_sync(~0u, u[1]))
PAIR(match_any_u32, *u = match_any_u32(n, u[1]), *u = __match_any_sync(n, u[1]))
PAIR(ldmatrix_x1, *u = ldmatrix_x1((u16*)(tile + n)),
     asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(*u) : "r"(u32(__cvta_generic_to_shared(tile + n)))))
PAIR(wgmma_wait_group, wgmma_wait_group<0>(), asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"))

// The other compilers' headers lack these.
#if PTXSHIM_NVCC >= 1209
#include <cuda/ptx>

namespace ptx = cuda::ptx;

PAIR(cp_async_bulk_load, cp_async_bulk_load(tile, u, n, &barrier),
     ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, tile, u, n, &barrier))
PAIR(f32_to_ue8m0_rp, *u = f32_to_ue8m0_rp<Overflow::saturate>(*f), *u = __nv_cvt_float_to_e8m0(*f, __NV_SATFINITE, cudaRoundPosInf))
PAIR(max3_i32, *u = max3_i32(u[1], u[2], u[3]), *u = __vimax3_s32(u[1], u[2], u[3]))
PAIR(min3_relu_i32, *u = min3_relu_i32(u[1], u[2], n), *u = __vimin3_s32_relu(u[1], u[2], n))
PAIR(min3_u16x2, *u = min3_u16x2(u[1], u[2], n), *u = __vimin3_u16x2(u[1], u[2], n))
PAIR(max_relu_i32, *u = max_relu_i32(u[1], n), *u = __vimax_s32_relu(u[1], n))
PAIR(add_min_u32, *u = add_min_u32(u[1], u[2], n), *u = __viaddmin_u32(u[1], u[2], n))
PAIR(add_max_relu_i16x2, *u = add_max_relu_i16x2(u[1], u[2], n), *u = __viaddmax_s16x2_relu(u[1], u[2], n))
PAIR(max_with_predicate_i32, bool is_first; u[3] = split(max_with_predicate_i32(u[1], u[2]), is_first); u[4] = is_first,
     bool is_first; u[3] = __vibmax_s32(u[1], u[2], &is_first); u[4] = is_first)
PAIR(cluster_arrive, cluster_arrive(), ptx::barrier_cluster_arrive())
PAIR(cluster_block_rank, *u = cluster_block_rank(), *u = ptx::get_sreg_cluster_ctarank())
PAIR(cluster_store_async_u32, cluster_store_async_u32(u, n, l), ptx::st_async(u, n, (uint64_t*)l))
PAIR(fence_proxy_async, fence_proxy_async(), ptx::fence_proxy_async())
PAIR(lane_mask_lt, *u = lane_mask_lt(), *u = ptx::get_sreg_lanemask_lt())
PAIR(mbarrier_init, mbarrier_init(&barrier, n), ptx::mbarrier_init(&barrier, n))
PAIR(mbarrier_arrive, *l = mbarrier_arrive(&barrier), *l = ptx::mbarrier_arrive(&barrier))
PAIR(mbarrier_try_wait_parity, *u = mbarrier_try_wait_parity(&barrier, n), *u = ptx::mbarrier_try_wait_parity(&barrier, n))
PAIR(load_cg_u32, *u = load_cg_u32(u + n), *u = __ldcg(u + n))
PAIR(store_cs_u32, store_cs_u32(u, n), __stcs(u, n))
PAIR(grid_dependency_wait, grid_dependency_wait(), cudaGridDependencySynchronize())
PAIR(tensor_load_2d, tensor_load_2d(tile, l, n, 8, &barrier), const int at[] = {int(n), 8};
     ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, tile, l, at, &barrier))
PAIR(tensor_store_2d, tensor_store_2d(l, n, 8, tile), const int at[] = {int(n), 8};
     ptx::cp_async_bulk_tensor(ptx::space_global, ptx::space_shared, l, at, tile))
#endif
