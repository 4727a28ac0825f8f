//! `ptxshim launch` on CUDA C++, through clang and nvcc.

use crate::support::Project;

const COUNT: &str = "template <class T> __global__ void count(T* total) {
    __shared__ T own;
    if (threadIdx.x == 0) own = 0;
    __syncthreads();
    atomicAdd(&own, 1);
    BARRIER;
    if (threadIdx.x == 0) *total = own;
}
template __global__ void count<int>(int*);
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
