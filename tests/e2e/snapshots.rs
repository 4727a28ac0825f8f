//! `test`: the whole matrix passes, and each of its checks can fail.

use crate::support::{Project, Run, repository, run};
use std::collections::BTreeSet;

/// The toolchains that lack some of the matrix's targets, with those targets.
const GAPS: [(&str, &[&str]); 4] = [
    ("clang-18", &["sm_100a", "sm_120a"]),
    ("nvcc-12.0", &["sm_100a", "sm_120a"]),
    ("nvcc-13.0", &["sm_60", "sm_61", "sm_70"]),
    ("rust-1.85", &["sm_100a", "sm_120a"]),
];

#[test]
fn the_whole_matrix_passes_and_skips_only_the_targets_that_a_compiler_lacks() {
    let report = run(&["test", "--prove-all", "--format", "json"]).passes().json();
    let gaps = BTreeSet::from_iter(GAPS.iter().flat_map(|(name, targets)| targets.iter().map(move |sm| (*name, *sm))));
    let problems = report["problems"].as_array().unwrap().iter();
    let skipped = problems.map(|cell| (cell["toolchain"].as_str().unwrap(), cell["sm"].as_str().unwrap()));
    assert_eq!(BTreeSet::from_iter(skipped), gaps);
    let shims = run(&["list", "--format", "json"]).passes().json().as_array().unwrap().len();
    assert_eq!((&report["failed"], &report["skipped"]), (&0.into(), &(gaps.len() * shims).into()));
    assert_eq!(report["orphans"], serde_json::json!([]));
    assert!(report["passed"].as_u64().unwrap() > report["refused"].as_u64().unwrap());
    assert!(report["proofs"].as_array().unwrap().iter().all(|proof| proof["recorded"] == 0));

    // The proofs that have just run are in the cache, so writing their record costs little.
    let scratch = Project::empty();
    run(&["test", "--write-proofs", scratch.path("proofs.lock").to_str().unwrap()]).passes();
    let committed = std::fs::read_to_string(repository("proofs.lock")).unwrap();
    assert!(scratch.read("proofs.lock") == committed, "run `ptxshim test --write-proofs proofs.lock`");
}

#[test]
fn the_record_of_proofs_serves_only_the_settings_that_it_was_written_for() {
    // The first of so many shards has one shim, and all the proofs.
    let test = |project: &Project, flags: &[&str]| {
        project.run(&[&["test", "--shard=1/1000"], flags].concat()).passes().prints(&["is needed with llvm-15"])
    };
    let project = Project::with_llvm(&[15], &["sm_80"]);
    let recorded = test(&project, &[]).prints(&["from the built-in record", "Ran 0 proofs"]).stdout;
    let proved = test(&project, &["--prove-all"]).has(0, "built-in record").stdout;
    assert!(proved.lines().all(|line| recorded.contains(line)), "{proved}\n{recorded}");

    let matrix = project.read("matrix.toml");
    for other in [format!("ptx = '8.0'\n{matrix}"), format!("{matrix}[repairs]\nbfloat = false\n")] {
        project.write("matrix.toml", other);
        test(&project, &[]).has(0, "built-in record");
    }
}

fn sabotaged(how: &str, toolchain: &str) -> Run {
    run(&[
        "test",
        "--shim",
        "cluster_arrive,cluster_arrive_relaxed,cluster_wait",
        "--toolchain",
        toolchain,
        "--sm",
        "90",
        "--sabotage",
        how,
    ])
}

#[test]
fn without_nomerge_the_cluster_barriers_are_merged_on_llvm_16() {
    sabotaged("no-nomerge", "llvm-16").exits(1).has(3, "was merged across a branch");
}

#[test]
fn called_directly_the_cluster_barriers_become_externs_on_llvm_16() {
    sabotaged("direct", "llvm-16").exits(1).has(3, "calls the external function `llvm.nvvm.barrier.cluster");
    sabotaged("direct", "llvm-17").passes();
}

fn shim(name: &str, ptx: &str) -> String {
    format!(
        "[[shim]]\nname = '{name}'\ndoc = 'A fence.'\neffects = ['memory']\nptx = '{ptx}'\nexpect = ['membar']\nforbid = ['membar.sys']\n"
    )
}

#[test]
fn each_kind_of_wrong_ptx_fails_its_own_cell_and_no_neighbour() {
    let shims = [
        shim("fine", "membar.cta;"),
        shim("missing", "pmevent 1;"),
        shim("forbidden", "membar.sys;"),
        shim("trapping", "membar.cta; trap;"),
        shim("illegal", "membar.cta; nanosleep.u32 1;"),
        shim("malformed", "membar.cta; ]["),
    ];
    let project = Project::with_llvm(&[22], &["sm_60"]).file("shims/ours.toml", shims.concat());
    let failures = [
        "failed missing: llvm-22 on sm_60\n  `test_missing` lacks the expected `membar`",
        "which `membar.sys` forbids",
        "`test_trapping` traps at run time",
        "failed illegal: llvm-22 on sm_60\n  ptxas rejects it",
        "failed malformed",
        "6 cells: 1 passed, 0 refused, 5 failed, 0 skipped",
    ];
    project.run(&["test", "--family", "ours"]).exits(1).prints(&failures);
}

#[test]
fn a_changed_snapshot_fails_with_a_diff_and_waits_for_review() {
    let project = Project::with_llvm(&[20, 21, 22], &["sm_60", "sm_70", "sm_80"])
        .file("shims/ours.toml", shim("ours", "membar.cta;"));
    let test = |args: &[&str]| Run::of(project.command(&["test", "--shim", "ours"]).args(args));
    test(&["--update"]).passes();
    let recorded = project.read("tests/snapshots/ours.snap");
    let stored = insta::Snapshot::from_file(&project.path("tests/snapshots/ours.snap")).unwrap();
    insta::assert_snapshot!(stored.as_text().unwrap().to_string(), @r"
    toolchains: llvm-20 llvm-21 llvm-22
    targets: sm_60 sm_70 sm_80

    ## llvm-20..llvm-22 | sm_60..sm_80 | inline
    .visible .entry test_ours(.param .b64 arg0) {
        membar.cta;
        ret;
    }
    ");
    test(&[]).passes();

    project.write("shims/ours.toml", shim("ours", "membar.gl;"));
    Run::of(project.command(&["test", "--shim", "ours"]).env("CI", "true")).exits(1);
    assert!(!project.path("tests/snapshots/ours.snap.new").exists());
    test(&[]).exits(1).prints(&["-    membar.cta;\n+    membar.gl;", "9 failed"]);
    assert_eq!(project.read("tests/snapshots/ours.snap"), recorded);
    assert_eq!(project.read("tests/snapshots/ours.snap.new"), recorded.replace("membar.cta", "membar.gl"));

    test(&["--update", "--toolchain", "llvm-21", "--sm", "70"]).passes();
    test(&[]).exits(1).prints(&["1 passed, 0 refused, 8 failed"]);
}

#[test]
fn a_pair_that_cannot_be_compiled_is_skipped_and_shown() {
    let project = Project::with_llvm(&[22], &["sm_100"]);
    project.write(
        "matrix.toml",
        project.read("matrix.toml") + "[[toolchain]]\nname = 'old'\nllvm = '22'\nptxas = '12.0'\n",
    );
    let shown = ["skipped: old on sm_100", "too old for sm_100", "1 passed, 0 refused, 0 failed, 1 skipped"];
    project.run(&["test", "--shim", "sync_threads"]).passes().prints(&shown);
}
