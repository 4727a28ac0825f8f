//! `validate` on PTX that plain `opt` and `llc` made.

use crate::support::{Project, Run, install, repository, shell};
use crate::validation::WRONG;
use std::path::Path;

/// Compiles `k.ll` to `k.ptx` with the LLVM in the prefix `tools`.
fn compile(project: &Project, tools: &Path, flags: &str) {
    let needs_hopper = project.read("k.ll").contains("; sm: 90");
    let target = if needs_hopper { "-mcpu=sm_90 -mattr=+ptx78" } else { "-mcpu=sm_80 -mattr=+ptx75" };
    let script = format!(r#""$0/bin/opt" -O2 {target} k.ll | "$0/bin/llc" {target} {flags} -o k.ptx"#);
    Run::of(shell(&project.path(""), &script).arg(tools)).passes();
}

fn validate(project: &Project, options: &[&str]) -> Run {
    project.run(&[&["validate", "k.ll", "k.ptx", "--toolchain=llvm-22"], options].concat())
}

fn case(name: &str) -> Project {
    Project::empty().file("k.ll", std::fs::read(repository(&format!("tests/cases/{name}.ll"))).unwrap())
}

#[test]
fn llcs_ptx_differs_just_where_a_gpu_gave_a_wrong_result() {
    // LLVM 15 aborts on these, and gives no PTX.
    let aborts = [(15, "global-constructor"), (15, "signed-i1-to-bfloat"), (15, "varargs")];
    for llvm in [15, 22] {
        let tools = install(&format!("llvm-tools-{llvm}"));
        for (name, wrong) in WRONG.iter().filter(|(name, _)| !aborts.contains(&(llvm, name))) {
            let project = case(&format!("wrong/{name}"));
            compile(&project, &tools, "");
            let validated = validate(&project, &["--format=json"]);
            let findings = validated.json()["findings"].as_array().unwrap().clone();
            let differs = findings.iter().any(|it| it["code"] == "miscompiled" && it["counterexample"].is_object());
            assert_eq!(differs, wrong.contains(&llvm), "{name} on LLVM {llvm}: {findings:?}");
            validated.exits(differs.into());
        }
    }
}

#[test]
fn faults_that_one_thread_cannot_see_are_found_too() {
    for (name, llvm, code) in [
        ("param-align", 15, "[parameter-alignment]"),
        ("emit-ll-cluster", 15, "[launch-bounds-ignored]"),
        ("shared-pointer-param", 22, "[parameter-type]"),
        ("thread-local", 22, "[thread-local]"),
    ] {
        let project = case(&format!("wrong/{name}"));
        compile(&project, &install(&format!("llvm-tools-{llvm}")), "");
        validate(&project, &[]).exits(1).prints(&[code]);
    }
}

#[test]
fn ptx_that_meets_a_known_fault_of_ptxas_gets_a_warning() {
    let project = case("wrong/extend-whole-width");
    Run::of(
        shell(&project.path(""), r#""$0/bin/llc" -mcpu=sm_80 -mattr=+ptx78 k.ll -o k.ptx"#)
            .arg(install("llvm-tools-22")),
    )
    .passes();
    validate(&project, &[]).passes().prints(&["warning [ptxas-integer]"]);
    validate(&project, &["--deny-warnings"]).exits(1);
}

#[test]
fn a_fused_multiply_and_add_needs_the_compilers_permission() {
    let project = Project::empty().file(
        "k.ll",
        r#"target triple = "nvptx64-nvidia-cuda"
        define float @multiply_add(float %a, float %b, float %c) {
          %product = fmul float %a, %b
          %sum = fadd float %product, %c
          ret float %sum
        }"#,
    );
    compile(&project, &install("llvm-tools-22"), "-fp-contract=fast");
    assert!(project.read("k.ptx").contains("fma.rn"));
    validate(&project, &[]).exits(1).prints(&["[miscompiled]"]);
    validate(&project, &["--contract"]).passes();
}

#[test]
fn the_machine_code_runs_unless_ptxas_rejects_the_ptx() {
    let project = case("wrong/rotate64-amount");
    compile(&project, &install("llvm-tools-22"), "");
    validate(&project, &["--validate=sass"]).passes().prints(&["ran for 1 of 1 kernel"]);

    let ptx = project.read("k.ptx");
    project.write("k.ptx", ptx.replace(".version 7.5", ".version 99.0"));
    validate(&project, &[]).passes().prints(&["99.0 is too new"]);
    project.write("k.ptx", ptx.replace("ret;", "return;"));
    validate(&project, &[]).exits(1).prints(&["[ptxas-rejects]"]);
}
