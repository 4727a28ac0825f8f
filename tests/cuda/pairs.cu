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

#if __CUDA_ARCH__ < 1000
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
#endif

#if PTXSHIM_NVCC >= 1209
#include <mma.h>
#include <cuda/ptx>

namespace ptx = cuda::ptx;
namespace wmma = nvcuda::wmma;

template <int N, class T> __device__ Array<T, N> take(const T* from) {
    Array<T, N> values;
    for (int i = 0; i < N; i++) values[i] = from[i];
    return values;
}

template <int N, class Values, class T> __device__ void put(T* to, const Values& values) {
    for (int i = 0; i < N; i++) to[i] = values[i];
}

// A product with four sums, whose operands are the 32-bit registers %8 to %14.
#define PRODUCT(instruction)                                                                                       \
    float sums[4];                                                                                                 \
    asm volatile(instruction                                                                                       \
                 : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[2]), "=f"(sums[3])                                      \
                 : "f"(f[0]), "f"(f[1]), "f"(f[2]), "f"(f[3]), "r"(u[0]), "r"(u[1]), "r"(u[2]), "r"(u[3]), "r"(u[4]), \
                   "r"(u[5]), "r"(n));                                                                             \
    put<4>(f, sums)

#if __CUDA_ARCH__ < 1000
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
PAIR(atomic_add_f32_v2, put<2>(f, atomic_add_f32_v2(f + 2 * n, take<2>(f))),
     const float2 old = atomicAdd((float2*)(f + 2 * n), make_float2(f[0], f[1])); f[0] = old.x; f[1] = old.y)
PAIR(multimem_load_reduce_add_u32, *u = multimem_load_reduce_add_u32<Order::relaxed>(u + n),
     *u = ptx::multimem_ld_reduce(ptx::sem_relaxed, ptx::scope_sys, ptx::op_add, u + n))
PAIR(tensor_map_replace_rank, tensor_map_replace_rank_global(l, n), ptx::tensormap_replace_rank(ptx::space_global, l, n))
PAIR(tensor_load_im2col_3d, tensor_load_im2col_3d(tile, l, n, 8, 2, {1}, &barrier),
     asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5], {%6};"
                  :: "r"(u32(__cvta_generic_to_shared(tile))), "l"(l), "r"(n), "r"(8), "r"(2),
                     "r"(u32(__cvta_generic_to_shared(&barrier))), "h"(u16(1)) : "memory"))
PAIR(wmma_load_c_m16n16k16_f32, put<8>(f, wmma_load_c_m16n16k16_f32_global<Layout::row_major>(f, n)),
     wmma::fragment<wmma::accumulator, 16, 16, 16, float> c; wmma::load_matrix_sync(c, f, n, wmma::mem_row_major); put<8>(f, c.x))
PAIR(mma_m16n8k32_fp8_f32, put<4>(f, (mma_m16n8k32_fp8_f32<AType::e4m3, BType::e5m2>(take<4>(u), take<2>(u + 4), take<4>(f)))),
     PRODUCT("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e5m2.f32 {%0, %1, %2, %3}, {%8, %9, %10, %11}, {%12, %13}, {%4, %5, %6, %7};"))
PAIR(mma_sparse_m16n8k8_tf32_f32, put<4>(f, mma_sparse_m16n8k8_tf32_f32<0>(take<2>(u), take<2>(u + 2), take<4>(f), n)),
     PRODUCT("mma.sp::ordered_metadata.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%8, %9}, {%10, %11}, {%4, %5, %6, %7}, %14, 0;"))
#elif __CUDA_ARCH__ == 1000
PAIR(cluster_try_cancel, cluster_try_cancel((u64*)tile, &barrier), ptx::clusterlaunchcontrol_try_cancel(tile, &barrier))
PAIR(load_u64_v4, put<4>(l + 4, load_u64_v4(l)), u64 got[4];
     asm volatile("ld.global.v4.b64 {%0, %1, %2, %3}, [%4];" : "=l"(got[0]), "=l"(got[1]), "=l"(got[2]), "=l"(got[3]) : "l"(l) : "memory");
     put<4>(l + 4, got))
PAIR(tcgen05_commit, tcgen05_commit<1>(&barrier), ptx::tcgen05_commit(ptx::cta_group_1, &barrier))
PAIR(tcgen05_ld_32x32b_x4, put<4>(u, tcgen05_ld_32x32b_x4<Packing::none>(n)), u32 got[4]; ptx::tcgen05_ld_32x32b(got, n); put<4>(u, got))
PAIR(tcgen05_mma_f16, (tcgen05_mma_f16<1, Collector::discard>(u[0], l[0], l[1], u[1], n > 0)),
     ptx::tcgen05_mma(ptx::kind_f16, ptx::cta_group_1, u[0], l[0], l[1], u[1], n > 0))
PAIR(tcgen05_instruction, *u = tcgen05_instruction<Sums::f32>(128, n, 0, 0), *u = 1 << 4 | n >> 3 << 17 | 8 << 24)
#else
PAIR(mma_m16n8k32_f8f6f4_f32, put<4>(f, (mma_m16n8k32_f8f6f4_f32<AType::e2m1, BType::e3m2>(take<4>(u), take<2>(u + 4), take<4>(f)))),
     PRODUCT("mma.sync.aligned.m16n8k32.row.col.kind::f8f6f4.f32.e2m1.e3m2.f32 {%0, %1, %2, %3}, {%8, %9, %10, %11}, {%12, %13}, {%4, %5, %6, %7};"))
#endif
#endif
