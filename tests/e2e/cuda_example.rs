//! The CUDA C example, from real clang 15.

use crate::support::{Project, Run, install, llvm_toolchains, repository, run};
use std::process::Command;

fn compile_with_clang(project: &Project, level: &str) {
    let mut clang = Command::new(install("clang-15").join("bin/clang-15"));
    clang.args([
        "-x",
        "cuda",
        "--cuda-device-only",
        "--cuda-gpu-arch=sm_80",
        "-nocudainc",
        "-nocudalib",
        level,
        "-S",
        "-emit-llvm",
    ]);
    Run::of(clang.current_dir(repository("examples/cuda")).arg("claim.cu").arg("-o").arg(project.path("claim.ll")))
        .passes();
}

fn has_the_native_instructions(lowered: Run) {
    lowered
        .passes()
        .has(1, "barrier.cluster.arrive;")
        .has(1, "barrier.cluster.wait;")
        .has(1, ".cas.b16")
        .has(0, ".extern");
}

#[test]
fn it_lowers_on_every_toolchain_for_sm_90_and_is_refused_for_sm_80() {
    for toolchain in llvm_toolchains() {
        let lower = |sm| run(&["lower", "examples/cuda/claim.ll", "--toolchain", toolchain, "--sm", sm]);
        has_the_native_instructions(lower("sm_90"));
        lower("sm_80")
            .refuses(&["in function `claim`", "`cluster_arrive` needs sm_90 or newer, and the target is sm_80"]);
    }
}

#[test]
fn the_committed_ir_is_what_clang_makes() {
    let project = Project::empty();
    compile_with_clang(&project, "-O1");
    let code = |ir: String| ir.lines().take_while(|line| !line.starts_with('!')).collect::<Vec<_>>().join("\n");
    assert_eq!(
        code(project.read("claim.ll")),
        code(std::fs::read_to_string(repository("examples/cuda/claim.ll")).unwrap())
    );
}

#[test]
fn unoptimised_ir_with_debug_information_lowers_too_and_refusals_give_the_line() {
    let project = Project::empty();
    compile_with_clang(&project, "-g");
    has_the_native_instructions(project.run(&["lower", "claim.ll", "--toolchain", "llvm-15", "--sm", "90"]));
    project.run(&["lower", "claim.ll", "--toolchain", "llvm-22", "--sm", "80"]).refuses(&["claim.cu:24"]);
}
