// A whole program that uses tensor maps, launch bounds, printing and a failed assertion. It checks each result.
// It also compiles for older GPUs, where the kernels that need a Hopper GPU are empty.
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cstdint>
#include <cstdio>
#include <ptxshim.cuh>

using namespace ptxshim;

// Every tensor has 8 elements along each axis, and a box has 4.
constexpr int SIDE = 8, BOX = 4, MOST = SIDE * SIDE * SIDE * SIDE * SIDE;
constexpr int power(int base, int rank) { return rank ? base * power(base, rank - 1) : 1; }

// The kernels get these as pointers, since the clang that `ptxshim check` runs lets only host code name a managed variable.
__managed__ u32 tensor[MOST], seen[2][BOX * BOX], registers_moved;
__managed__ CUtensorMap map_in_memory;

#if PTXSHIM_HAS_TENSOR_LOAD_1D
__device__ void expect_bytes(uint64_t* barrier, u32 bytes) {
    mbarrier_init(barrier, 1);
    fence_proxy_async();
    mbarrier_arrive_expect_tx(barrier, bytes);
}
#endif

// Reads the box at (4, 4, ...), stores it at (0, 0, ...), and then adds it there.
template <int rank>
__global__ void double_box([[maybe_unused]] const __grid_constant__ CUtensorMap map) {
#if PTXSHIM_HAS_TENSOR_LOAD_1D
    void* const box = dynamic_shared_memory();
    __shared__ uint64_t barrier;
    tensor_map_prefetch(&map);
    expect_bytes(&barrier, dynamic_shared_size());
    if constexpr (rank == 1) tensor_prefetch_1d(&map, 4), tensor_load_1d(box, &map, 4, &barrier);
    if constexpr (rank == 2) tensor_prefetch_2d(&map, 4, 4), tensor_load_2d(box, &map, 4, 4, &barrier);
    if constexpr (rank == 3) tensor_prefetch_3d(&map, 4, 4, 4), tensor_load_3d(box, &map, 4, 4, 4, &barrier);
    if constexpr (rank == 4) tensor_prefetch_4d(&map, 4, 4, 4, 4), tensor_load_4d(box, &map, 4, 4, 4, 4, &barrier);
    if constexpr (rank == 5) tensor_prefetch_5d(&map, 4, 4, 4, 4, 4), tensor_load_5d(box, &map, 4, 4, 4, 4, 4, &barrier);
    mbarrier_wait_parity(&barrier, 0);
    if constexpr (rank == 1) tensor_store_1d(&map, 0, box);
    if constexpr (rank == 2) tensor_store_2d(&map, 0, 0, box);
    if constexpr (rank == 3) tensor_store_3d(&map, 0, 0, 0, box);
    if constexpr (rank == 4) tensor_store_4d(&map, 0, 0, 0, 0, box);
    if constexpr (rank == 5) tensor_store_5d(&map, 0, 0, 0, 0, 0, box);
    cp_async_bulk_commit_group();
    cp_async_bulk_wait_group<0>();
    if constexpr (rank == 1) tensor_reduce_add_1d(&map, 0, box);
    if constexpr (rank == 2) tensor_reduce_add_2d(&map, 0, 0, box);
    if constexpr (rank == 3) tensor_reduce_add_3d(&map, 0, 0, 0, box);
    if constexpr (rank == 4) tensor_reduce_add_4d(&map, 0, 0, 0, 0, box);
    if constexpr (rank == 5) tensor_reduce_add_5d(&map, 0, 0, 0, 0, 0, box);
    cp_async_bulk_commit_group();
    cp_async_bulk_wait_group<0>();
#endif
}

// One block of two writes a map, and loads the box at (4, 2) for both.
__global__ void broadcast([[maybe_unused]] const __grid_constant__ CUtensorMap map, [[maybe_unused]] CUtensorMap* copy,
                          [[maybe_unused]] u32 (*boxes)[BOX * BOX]) {
#if PTXSHIM_HAS_TENSOR_LOAD_2D_MULTICAST && PTXSHIM_HAS_TENSOR_MAP_ACQUIRE
    u32* const box = static_cast<u32*>(shared_memory<128>());
    __shared__ uint64_t barrier;
    expect_bytes(&barrier, sizeof boxes[0]);
    cluster_sync();
    if (cluster_block_rank() == 0) {
        *copy = map;
        tensor_map_release<Scope::device>();
        tensor_map_acquire<Scope::device>(copy);
        tensor_load_2d_multicast(box, copy, 4, 2, &barrier, 0b11);
    }
    mbarrier_wait_parity(&barrier, 0);
    for (int i = 0; i < BOX * BOX; i++) boxes[cluster_block_rank()][i] = box[i];
    cluster_sync();
#endif
}

// The third warpgroup hands registers to the other two, which would otherwise wait for ever.
__global__ void __launch_bounds__(384, 1) move_registers([[maybe_unused]] u32* count) {
#if PTXSHIM_HAS_MAX_REGISTERS_INCREASE
    if (thread_idx_x() < 256) {
        max_registers_increase<232>();
        atomic_add_u32(count, 1);
    } else {
        max_registers_decrease<40>();
    }
#endif
}

__global__ void report(int passed, int all) {
    const int arguments[] = {passed, all};
    device_assert(ptxshim::printf("%d of %d checks passed\n", arguments) == 2, "both are printed", __FILE__, __LINE__);
}

__global__ void fail(bool holds) { device_assert(holds, "this failure is expected", __FILE__, __LINE__); }

// Also gives each element its index.
CUtensorMap describe_tensor(int rank) {
    for (int i = 0; i < MOST; i++) tensor[i] = i;
    void* encode = nullptr;
    cudaDriverEntryPointQueryResult found;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &encode, 12000, cudaEnableDefault, &found);
    const cuuint64_t sides[] = {SIDE, SIDE, SIDE, SIDE, SIDE};
    const cuuint64_t strides[] = {4 * SIDE, 4 * power(SIDE, 2), 4 * power(SIDE, 3), 4 * power(SIDE, 4)};
    const cuuint32_t box[] = {BOX, BOX, BOX, BOX, BOX}, steps[] = {1, 1, 1, 1, 1};
    CUtensorMap map;
    reinterpret_cast<PFN_cuTensorMapEncodeTiled_v12000>(encode)(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT32, rank, tensor, sides, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    return map;
}

template <int rank>
bool doubles_a_box() {
    double_box<rank><<<1, 1, 4 * power(BOX, rank)>>>(describe_tensor(rank));
    bool is_right = cudaDeviceSynchronize() == cudaSuccess;
    for (int i = 0; is_right && i < power(SIDE, rank); i++) {
        // An index holds a coordinate in each three bits.
        const int corner = 044444 % power(SIDE, rank);
        is_right = tensor[i] == u32(i & corner ? i : 2 * (i + corner));
    }
    return is_right;
}

bool broadcasts() {
    cudaLaunchAttribute pair = {};
    pair.id = cudaLaunchAttributeClusterDimension;
    pair.val.clusterDim = {2, 1, 1};
    const cudaLaunchConfig_t launch = {2, 1, 0, nullptr, &pair, 1};
    cudaLaunchKernelEx(&launch, broadcast, describe_tensor(2), &map_in_memory, &seen[0]);
    bool is_right = cudaDeviceSynchronize() == cudaSuccess;
    for (int i = 0; is_right && i < BOX * BOX; i++) {
        is_right = seen[0][i] == u32((2 + i / BOX) * SIDE + 4 + i % BOX) && seen[1][i] == seen[0][i];
    }
    return is_right;
}

bool moves_registers() {
    move_registers<<<1, 384>>>(&registers_moved);
    return cudaDeviceSynchronize() == cudaSuccess && registers_moved == 256;
}

int main() {
    cudaDeviceProp gpu;
    if (cudaGetDeviceProperties(&gpu, 0) != cudaSuccess || gpu.major != 9) {
        std::fputs("This needs a Hopper GPU.\n", stderr);
        return 2;
    }
    const int passed = doubles_a_box<1>() + doubles_a_box<2>() + doubles_a_box<3>() + doubles_a_box<4>() +
        doubles_a_box<5>() + broadcasts() + moves_registers();
    report<<<1, 1>>>(passed, 7);
    const bool has_printed = cudaDeviceSynchronize() == cudaSuccess;
    fail<<<1, 1>>>(false);
    return passed == 7 && has_printed && cudaDeviceSynchronize() == cudaErrorAssert ? 0 : 1;
}
