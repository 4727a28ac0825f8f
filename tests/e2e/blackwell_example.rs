//! The matrix product for Blackwell, which is compiled and assembled, and which nothing here can run.

use crate::support::{Project, Run, install, repository, run};
use std::process::Command;

const EXAMPLE: &str = "examples/kernels/matmul_blackwell.cu";

fn uses_tensor_memory(compiled: Run) -> Run {
    compiled.prints_in_order(&["tcgen05.alloc", "tcgen05.relinquish_alloc_permit"]).prints(&[
        "tcgen05.mma.cta_group::1.kind::f16",
        "tcgen05.commit",
        "tcgen05.ld.sync.aligned.32x32b.x32.b32",
        "tcgen05.dealloc",
    ])
}

#[test]
fn clang_compiles_it_and_validation_says_that_its_machine_code_is_untested() {
    let lower = |sm| run(&["lower", EXAMPLE, "--toolchain=clang-22", "--validate=sass", "--sm", sm]);
    uses_tensor_memory(lower("100a").passes()).complains(&["warning [untested]", "which is not modelled"]);
    lower("120a").refuses(&["tcgen05_alloc", "needs sm_100f or sm_110f"]);
}

#[test]
fn nvcc_compiles_and_assembles_it() {
    let (project, prefix) = (Project::empty(), install("nvcc-12.9"));
    project.run(&["generate", "--language=cuda", "--sm=100a"]).passes();
    let mut nvcc = Command::new(prefix.join("bin/nvcc"));
    nvcc.current_dir(project.path("")).arg("-ccbin").arg(prefix.join("ptxshim/g++")).arg(repository(EXAMPLE));
    nvcc.args([
        "-std=c++17",
        "-arch=sm_100a",
        "-Igenerated/cuda",
        "--Werror=all-warnings",
        "--ptx",
        "-o",
        "/dev/stdout",
    ]);
    project.write("matmul.ptx", uses_tensor_memory(Run::of(&mut nvcc).passes()).stdout);
    let mut ptxas = Command::new(install("ptxas-12.9").join("bin/ptxas"));
    Run::of(ptxas.current_dir(project.path("")).args(["-arch=sm_100a", "--warning-as-error", "matmul.ptx"])).passes();
}
