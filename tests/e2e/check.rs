//! `ptxshim check`.

use crate::support::{Project, Run, repository, run};

fn check(case: &str, toolchains: &str, sm: &str, flags: &[&str]) -> Run {
    run(&[&["check", &format!("tests/cases/{case}.ll"), "--toolchain", toolchains, "--sm", sm], flags].concat())
}

#[test]
fn each_fault_has_its_code_and_outcome() {
    for (case, toolchain, sm, code, outcome, status) in [
        ("rounding-mode-lost", "llvm-19", "80", "rounding-mode-lost", "mended", 1),
        ("shared-lookup-table", "llvm-21", "80", "shared-lookup-table", "mended", 1),
        ("rmw-order-dropped", "llvm-18", "80", "atomic-ordering", "mended", 1),
        ("stmatrix-unknown", "llvm-18", "90", "intrinsic-unknown", "mended", 1),
        ("stmatrix-unknown", "llvm-18", "80", "intrinsic-unavailable", "refused", 1),
        ("bf16-retyped", "llvm-18", "80", "intrinsic-retyped", "mended", 1),
        ("immediate-not-folded", "llvm-18", "80", "immediate-not-folded", "mended", 1),
        ("immediate-at-run-time", "llvm-18", "80", "immediate-at-run-time", "refused", 1),
        ("shim-cas16-local", "llvm-18", "80", "shim-misused", "refused", 1),
        ("unknown-sm", "llvm-15", "90", "unknown-sm", "warning", 0),
        ("shfl-default-ptx", "llvm-15", "60", "ptx-version-too-low", "warning", 0),
        ("ldg-removed", "llvm-22", "80", "upgraded-on-parse", "warning", 0),
    ] {
        let report = check(case, toolchain, sm, &["--format", "json"]).exits(status).json();
        let findings = report["findings"].as_array().unwrap();
        // Validation need not be able to run a module that LLVM's verifier rejects.
        let is_fault = |finding: &&serde_json::Value| code != "immediate-not-folded" || finding["code"] != "untested";
        let found: Vec<_> = findings
            .iter()
            .filter(is_fault)
            .map(|finding| (finding["code"].as_str(), finding["outcome"].as_str()))
            .collect();
        // Validation shows the wrong rounding and the lost ordering, so it reports them too.
        let shown = ["rounding-mode-lost", "atomic-ordering"].contains(&code).then_some("miscompiled");
        let mut expected = Vec::from_iter(shown.into_iter().chain([code]).map(|code| (Some(code), Some(outcome))));
        expected.sort();
        assert_eq!(found, expected, "{case}: {report}");
    }
}

#[test]
fn a_finding_is_printed_once_below_the_grid() {
    let checked = check("rounding-mode-lost", "llvm-18,llvm-19,llvm-20", "70,80", &[]).exits(1);
    checked.has(1, "llvm-19 repair repair llvm-20 ok ok").has(1, "[rounding-mode-lost]").prints(&[
        "in function `lower_bound`",
        "with llvm-18, llvm-19 on sm_70, sm_80",
        "`ptxshim lower` repairs this",
    ]);
}

#[test]
fn flags_choose_what_fails_the_run() {
    check("stmatrix-unknown", "llvm-18", "90", &["--allow-repairs"]).passes();
    check("stmatrix-unknown", "llvm-18", "80,90", &["--allow-repairs"]).exits(1);
    check("ldg-removed", "llvm-22", "80", &["--deny-warnings"]).exits(1);
}

#[test]
fn healthy_code_has_no_findings() {
    for case in ["ptx-version-skew", "fma-lost", "twin-kernels-merged", "shim-cas16"] {
        check(case, "llvm-15,llvm-22", "80", &["--deny-warnings"]).passes().prints(&["2 clean"]);
    }
}

#[test]
fn old_spellings_are_seen_in_bitcode_too() {
    let project = Project::empty().file("old.ll", std::fs::read(repository("tests/cases/ldg-removed.ll")).unwrap());
    project
        .run(&["lower", "old.ll", "--toolchain=llvm-15", "--sm=80", "--passes=", "--emit=bc", "-o", "old.bc"])
        .passes();
    let checked = project.run(&["check", "old.bc", "--toolchain=llvm-15,llvm-22", "--sm=80"]).passes();
    checked.prints(&["`llvm.nvvm.ldg.global.f.f32` is gone", "with llvm-22 on sm_80"]);
}

#[test]
fn an_untested_cell_is_never_clean() {
    let wild = "define ptx_kernel void @k() {\n  store volatile i32 0, ptr inttoptr (i64 64 to ptr)\n  ret void\n}";
    let project = Project::empty().file("wild.ll", wild);
    let run = |args: &[&str]| project.run(&[args, &["wild.ll", "--toolchain=llvm-21,llvm-22", "--sm=80"]].concat());
    run(&["check"]).passes().has(1, "llvm-21 untested llvm-22 untested").prints(&["0 clean", "2 untested"]);
    run(&["check", "--deny-warnings"]).exits(1);
    run(&["check", "--deny-warnings", "--no-validate"]).passes().prints(&["0 clean", "2 untested", "`--no-validate`"]);
    run(&["diff"]).passes().prints(&["wild.ll is untested with llvm-21, llvm-22"]);
}
