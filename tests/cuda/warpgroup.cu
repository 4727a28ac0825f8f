// Two pipelined loops of `wgmma`, each twice: with the shims, and in the inline PTX that libraries use.
#include <cuda_fp16.h>
#include <ptxshim.cuh>

using namespace ptxshim;
using Accumulators = Array<float, 64>;
using Fragment = Array<f16x2, 4>;

#define INLINE static __device__ __forceinline__

struct Ours {
    INLINE void fence() { wgmma_fence(); }
    INLINE void commit() { wgmma_commit_group(); }
    template <u32 pending> INLINE void wait() { wgmma_wait_group<pending>(); }
    INLINE void settle(Accumulators& c) { c = wgmma_settled_x64_f32(c); }
    INLINE void settle(Fragment& a) { a = wgmma_settled_x4_f16x2(a); }
    INLINE void multiply(u64 a, u64 b, bool keep, Accumulators& c) { c = wgmma_m64n128k16_f16_f32_ss<0, 0>(a, b, keep, c); }
    INLINE void multiply(Fragment a, u64 b, Accumulators& c) { c = wgmma_m64n128k16_f16_f32_rs<1>(a, b, true, c); }
};

#define FOUR(i) "+f"(c[i]), "+f"(c[i + 1]), "+f"(c[i + 2]), "+f"(c[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
#define TEN(t) "%" t "0, %" t "1, %" t "2, %" t "3, %" t "4, %" t "5, %" t "6, %" t "7, %" t "8, %" t "9, "
#define PRODUCT                                            \
    "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 " \
    "{" TEN("") TEN("1") TEN("2") TEN("3") TEN("4") TEN("5") "%60, %61, %62, %63}, "

struct Theirs {
    INLINE void fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
    INLINE void commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
    template <u32 pending> INLINE void wait() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(pending) : "memory"); }
    INLINE void settle(Accumulators& c) { asm volatile("" : SUMS::"memory"); }
    INLINE void settle(Fragment& a) {
        u32* r = reinterpret_cast<u32*>(&a);
        asm volatile("" : "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3])::"memory");
    }
    INLINE void multiply(u64 a, u64 b, bool keep, Accumulators& c) {
        asm volatile("{ .reg .pred p; setp.ne.b32 p, %66, 0;\n" PRODUCT "%64, %65, p, 1, 1, 0, 0; }" : SUMS : "l"(a), "l"(b), "r"(u32(keep)));
    }
    INLINE void multiply(Fragment a, u64 b, Accumulators& c) {
        const u32* r = reinterpret_cast<u32*>(&a);
        asm volatile(PRODUCT "{%64, %65, %66, %67}, %68, 1, 1, 1, 1;" : SUMS : "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "l"(b));
    }
};

INLINE void store(float* out, const Accumulators& sums) {
#pragma unroll
    for (int i = 0; i < 64; ++i) out[i * 128 + threadIdx.x] = sums[i];
}

// The products of one tile are in flight while those of the next are started.
template <class With> INLINE void matmul(float* out, u64 a, u64 b, int tiles) {
    __shared__ u64 full[4], empty[4];
    Accumulators sums{};
#pragma unroll 1
    for (int tile = 0; tile < tiles; ++tile) {
        while (!mbarrier_try_wait_parity(&full[tile % 4], tile / 4 % 2)) {}
        With::settle(sums);
        With::fence();
#pragma unroll
        for (int k = 0; k < 4; ++k) With::multiply(a + tile % 4 * 512 + 2 * k, b + tile % 4 * 1024 + 2 * k, true, sums);
        With::commit();
        With::template wait<1>();
        With::settle(sums);
        if (tile > 0) mbarrier_arrive(&empty[(tile - 1) % 4]);
    }
    With::template wait<0>();
    With::settle(sums);
    store(out, sums);
}

// The scores of one product become the `a` of the next, in registers.
template <class With> INLINE void attention(float* out, u64 queries, u64 keys, int tiles) {
    Accumulators scores{}, sums{};
#pragma unroll 1
    for (int tile = 0; tile < tiles; ++tile) {
        With::settle(scores);
        With::fence();
#pragma unroll
        for (int k = 0; k < 4; ++k) With::multiply(queries + 2 * k, keys + tile % 2 * 2048 + 2 * k, k > 0, scores);
        With::commit();
        With::template wait<0>();
        With::settle(scores);
        Fragment weights[8];
#pragma unroll
        for (int k = 0; k < 8; ++k) {
#pragma unroll
            for (int i = 0; i < 4; ++i) weights[k][i] = __floats2half2_rn(scores[8 * k + 2 * i], scores[8 * k + 2 * i + 1]);
            With::settle(weights[k]);
        }
        With::settle(sums);
        With::fence();
#pragma unroll
        for (int k = 0; k < 8; ++k) With::multiply(weights[k], keys + 1024 + tile % 2 * 2048 + 128 * k, sums);
        With::commit();
        With::template wait<0>();
        With::settle(sums);
    }
    store(out, sums);
}

#define PAIR(loop)                                                                                                      \
    extern "C" __global__ void ours_##loop(float* out, u64 a, u64 b, int tiles) { loop<Ours>(out, a, b, tiles); }       \
    extern "C" __global__ void theirs_##loop(float* out, u64 a, u64 b, int tiles) { loop<Theirs>(out, a, b, tiles); }

PAIR(matmul)
PAIR(attention)
