//! What works, and what is said, on a machine where nothing is installed.

use crate::support::{Project, Run, repository};

#[test]
fn offline_names_all_that_is_missing() {
    let project = Project::with_llvm(&[16, 17], &["sm_80"]);
    Run::of(&mut project.command_in_own_home(&["test", "--offline"]))
        .exits(2)
        .complains(&["llvm-16 ptxas-12.9 llvm-17"]);
    assert!(!project.path("home/downloads").exists());
}

#[test]
fn the_local_toolchain_generates_and_lowers_with_no_download_and_says_that_it_could_not_verify() {
    let project = Project::empty();
    Run::of(&mut project.command_in_own_home(&["generate", "--sm", "90"])).passes();
    assert!(project.read("generated/llvm/local/sm_90.ll").contains("@llvm.nvvm.barrier.cluster.wait()"));
    let file = repository("tests/cases/shim-cluster-barrier.ll");
    let lowered = Run::of(project.command_in_own_home(&["lower", "--toolchain", "local", "--sm", "90"]).arg(file));
    lowered.passes().has(2, "barrier.cluster.arrive;").complains(&["not verified, since there is no ptxas"]);
    assert!(!project.path("home/downloads").exists());
}

#[test]
fn layout_rejects_a_malformed_type_before_it_needs_a_toolchain() {
    let cases =
        [("{ i64, i128", "expected `,` or `}`"), ("<4 x float>", "vectors"), ("i24", "no host"), ("i8 i8", "follows")];
    for (wrong, reason) in cases {
        Project::empty().run(&["layout", wrong]).exits(2).complains(&[reason]);
    }
}

#[test]
fn check_never_calls_a_module_clean_that_no_ptxas_has_seen() {
    let project = Project::empty().file("k.ll", include_str!("../cases/tool/bad-asm.ll"));
    let check = |args: &[&str]| project.run(&[&["check", "k.ll", "--toolchain=local", "--sm=80"], args].concat());
    check(&[]).passes().prints(&["warning [unverified]", "0 clean"]);
    check(&["--deny-warnings"]).exits(1);
}

#[test]
fn diff_on_rustcs_own_llvm_needs_ptxas_only_to_measure_a_change() {
    let matrix = "targets = ['sm_80']\nptxas = '12.9'\ntoolchain = [{ name = 'local', llvm = 'rustc' }]";
    let project = Project::empty().file("matrix.toml", matrix).file("k.ll", "define ptx_kernel void @k() { ret void }");
    project.commit();
    let diff = || project.run(&["diff", "HEAD", "k.ll", "--exit-code", "--offline"]);
    diff().passes().prints(&["no change in 1 cell"]);
    project.write("k.ll", "define ptx_kernel void @k(ptr %out) {\n store i32 1, ptr %out\n ret void\n}");
    diff().exits(2).complains(&["not installed", "ptxas-12.9"]);
}
