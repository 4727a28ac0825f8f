//! `ptxshim launch` on CUDA C++, through clang and nvcc, and on Julia.

use crate::support::{Project, in_turn};

const COUNT: &str = "template <class T> __global__ void count(T* total) {
    __shared__ T own;
    if (threadIdx.x == 0) own = 0;
    __syncthreads();
    atomicAdd(&own, 1);
    BARRIER;
    if (threadIdx.x == 0) *total = own;
}
void on_host(int* total) { count<<<1, 64>>>(total); }
";

#[test]
fn a_race_is_reported_at_the_users_lines_and_its_corrected_twin_passes() {
    let project = Project::empty().file("count.cu", COUNT);
    let launch = |barrier: &str| {
        let line = "launch count.cu --toolchain clang-22,nvcc-12.9 --sm 80 --kernel count --block 64 i32[1]";
        project
            .run(&[&Vec::from_iter(line.split(' '))[..], &[barrier, "--expect=arg0=i32:64", "--format=json"]].concat())
    };
    assert_eq!(launch("-DBARRIER=__syncthreads()").passes().json()["counts"]["passed"], 2);
    let raced = launch("-DBARRIER=").exits(1).json();
    for index in 0..2 {
        let defect = &raced["launches"][0]["runs"][index]["defects"][0];
        let mut lines = [0, 1].map(|party| defect["parties"][party]["source"].as_str());
        lines.sort();
        assert_eq!((defect["kind"].as_str(), lines), (Some("data-race"), [Some("count.cu:5"), Some("count.cu:7")]));
    }
}

#[test]
fn a_race_in_julia_is_reported_at_the_scripts_lines() {
    let script = "using Core: LLVMPtr
        using PTXShims
        export count
        @noinline bump(total) = atomic_add_u32(total, UInt32(1))
        function count(total::LLVMPtr{UInt32,1})::Nothing
            thread_idx_x() == 0 && bump(total)
            thread_idx_x() == 1 && store_relaxed_u32(total, UInt32(7), Val(:block))
            return nothing
        end";
    let project = Project::empty().file("count.jl", script);
    for toolchain in in_turn(&["julia-1.12", "julia-1.10", "julia-1.7", "julia-1.10-own", "julia-1.12-own"], 0) {
        let line = ["launch", "count.jl", "--toolchain", toolchain, "--sm=80", "--grid=2", "--block=2", "u32[1]"];
        project.run(&line).exits(1).prints(&["data-race", "count.jl:4 ", "count.jl:7 "]);
    }
}

#[test]
fn a_barrier_of_the_whole_grid_orders_what_blocks_pass_through_the_heap() {
    let source = "#include <cooperative_groups.h>
        __device__ int* cells[12];
        __global__ void rotate(int* out, bool waits) {
            int own = blockIdx.x;
            if (threadIdx.x == 0) *(cells[own] = (int*)malloc(4)) = own;
            if (waits) cooperative_groups::this_grid().sync();
            int* next = cells[(own + 1) % 12];
            if (threadIdx.x == 0 && next) out[own] = *next, free(next);
        }";
    let project = Project::empty().file("rotate.cu", source);
    let launch = |waits: &str| {
        let line = "launch rotate.cu --toolchain clang-22,nvcc-12.9 --sm 80 --grid 12 --block 256 i32[12]";
        project
            .run(&Vec::from_iter(line.split(' ').chain([waits, "--expect=arg0=i32[12]:[1,2,3,4,5,6,7,8,9,10,11,0]"])))
    };
    launch("bool:true").passes().prints(&["2 passed"]);
    launch("bool:false").exits(1).prints(&["data-race: cells+", "2 failed"]);
}
