//! `ptxshim llc`, with the command lines of its callers, on rustc's own LLVM.

use crate::support::{Project, Run, shell};

const MATRIX: &str = "targets = [\"sm_80\"]\nptxas = \"12.9\"\n[[toolchain]]\nname = \"local\"\nllvm = \"rustc\"\n";

/// Adds the answer to `__CUDA_FTZ` to a flag, and passes a product and a sum through the stack.
const KERNEL: &str = r#"target triple = "nvptx64-nvidia-cuda"
@question = private constant [11 x i8] c"__CUDA_FTZ\00"
declare i32 @__nvvm_reflect(ptr)
define ptx_kernel void @k(ptr addrspace(1) %flag, ptr addrspace(1) %out, float %a, float %b) {
  %slot = alloca float
  %answer = call i32 @__nvvm_reflect(ptr @question)
  %old = atomicrmw add ptr addrspace(1) %flag, i32 %answer acq_rel
  %product = fmul float %a, %b
  %sum = fadd float %product, %b
  store float %sum, ptr %slot
  %result = load float, ptr %slot
  store float %result, ptr addrspace(1) %out
  ret void
}"#;

fn project() -> Project {
    let project = Project::empty().file("matrix.toml", MATRIX).file("k.ll", KERNEL);
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_ptxshim"), project.path("llc")).unwrap();
    project
}

fn run(project: &Project, line: &str) -> Run {
    Run::of(&mut shell(&project.path(""), line))
}

/// Runs a command that must say nothing, and gives what it wrote to `out`.
fn compile(line: &str) -> Run {
    let project = project();
    let mut compiled = run(&project, line).passes();
    assert_eq!((&*compiled.stdout, &*compiled.stderr), ("", ""));
    compiled.stdout = project.read("out");
    compiled.has(1, "atom.acq_rel.sys")
}

#[test]
fn gpucompilers_call_fuses() {
    compile(
        "./llc k.ll -mtriple=nvptx64-nvidia-cuda -mcpu=sm_90a -mattr=+ptx83 -nvptx-fma-level=1 -filetype=asm -o out",
    )
    .prints(&[".version 8.3", ".target sm_90a", "fma.rn.f32"]);
}

#[test]
fn cuda_oxides_call_gets_its_answers_and_its_level() {
    let line = "./llc -march=nvptx64 -mcpu=sm_80 -fp-contract=fast --nvvm-reflect-add=__CUDA_FTZ=77 k.ll -o out";
    compile(line).prints(&[".version 7.0", "fma.rn.f32", ", 77;"]).has(0, ".local");
    compile(&format!("{line} -O0")).prints(&[".local"]);
}

#[test]
fn the_bitcode_linkers_call_rounds_each_step() {
    compile("ptxshim llc --mcpu sm_80 --mattr=+ptx78 k.ll -o out").prints(&[
        ".version 7.8",
        "mul.rn.f32",
        "add.rn.f32",
    ]);
}

#[test]
fn a_copy_named_llc_can_start_its_workers() {
    compile("cp llc llc-22 && ./llc-22 -mcpu=sm_80 < k.ll > out");
}

#[test]
fn an_undefined_function_is_left_to_a_later_link() {
    let calls = KERNEL.replace("  ret void", "  call void @later()\n  ret void") + "\ndeclare void @later()";
    run(&project().file("k.ll", calls), "./llc -mcpu=sm_80 k.ll -o -").passes().prints(&[".extern .func later"]);
}

#[test]
fn the_version_is_that_of_the_chosen_toolchain() {
    let project = project();
    let rustc = run(&project, "${RUSTC:-rustc} -vV").passes().stdout;
    let own = rustc.lines().find_map(|line| line.strip_prefix("LLVM version: ")).unwrap();
    run(&project, "./llc --version").passes().prints(&[&format!("LLVM version {own}"), "nvptx64"]);
    run(&project, "rm matrix.toml; PTXSHIM_TOOLCHAIN=llvm-15-on-22 ./llc -version").prints(&["LLVM version 22."]);
    run(&project, "PTXSHIM_TOOLCHAIN=llvm-2 ./llc -version").exits(2).complains(&["PTXSHIM_TOOLCHAIN", "`llvm-2`"]);
}

#[test]
fn a_failure_writes_nothing() {
    let project = project().file("host.ll", "target triple = \"x86_64-unknown-linux-gnu\"");
    run(&project, "./llc -mcpu=sm_80 -run-pass=sroa k.ll").exits(2).complains(&["cannot honour `-run-pass=sroa`"]);
    run(&project, "./llc -mcpu=sm_90 -mattr=+ptx70 k.ll").exits(1).complains(&["sm_90 needs PTX 7.8"]);
    run(&project, "./llc -mcpu=sm_80 host.ll -o k.s").exits(1).complains(&["only nvptx64 modules"]);
    run(&project, "./llc -mcpu=sm_80 k.ll -o k.ll").exits(2).complains(&["it is also the input"]);
    assert!(!project.path("k.s").exists());
    assert_eq!(project.read("k.ll"), KERNEL);
}
