//! Shards partition the cells, and their merged reports equal one whole run's.

use crate::support::Project;

const SHIMS: [&str; 2] = ["--shim", "cluster_wait,thread_idx_x,atomic_cas_u16,wrong"];

/// A project with a shim whose expectation fails on one target.
fn project() -> Project {
    let wrong = "[[shim]]\nname = \"wrong\"\ndoc = \"Fences.\"\neffects = [\"memory\"]\nexpect = [\"membar.gl\"]\n\n\
        [[shim.lowering]]\nwhen = { sm = \">=90\" }\nptx = \"membar.cta;\"\n\n[[shim.lowering]]\nptx = \"membar.gl;\"\n";
    Project::with_llvm(&[16, 22], &["sm_60", "sm_80", "sm_90"]).file("shims/own.toml", wrong)
}

#[test]
fn merged_shards_equal_one_whole_run() {
    let project = project();
    let run = |args: &[&str]| project.run(&[args, &SHIMS].concat());
    let whole = run(&["test", "--report", "whole.json", "--junit", "whole.xml"]).exits(1);
    for index in 1..=5 {
        let shard =
            run(&["test", "--shard", &format!("{index}/5"), "--report", &format!("{index}.json"), "--format", "json"]);
        assert!(shard.json()["cells"].as_u64() > Some(0));
    }
    let merged = run(&[
        "merge",
        "4.json",
        "1.json",
        "5.json",
        "3.json",
        "2.json",
        "--report",
        "merged.json",
        "--format",
        "junit",
    ]);
    assert_eq!(project.read("merged.json"), project.read("whole.json"));
    assert_eq!(merged.stdout, project.read("whole.xml"));
    whole.prints(&["24 cells: 18 passed, 4 refused, 2 failed"]);
    merged
        .exits(1)
        .prints(&[r#"<testsuite name="llvm-16" tests="12""#, r#"<testcase name="wrong on sm_90" classname="llvm-22">"#])
        .has(24, "<testcase ")
        .has(2, "<failure ");

    run(&["merge", "1.json", "2.json", "4.json", "5.json"])
        .exits(1)
        .complains(&["the reports lack", "shard 3/5 is missing"]);
    run(&["merge", "1.json", "whole.json"]).exits(2).complains(&["1.json and whole.json both hold"]);
    run(&["merge", "whole.xml"]).exits(2).complains(&["whole.xml", "no report"]);
}

#[test]
fn shards_are_even_by_cost_and_need_only_their_own_toolchains() {
    let project = Project::with_llvm(&[16, 22], &["sm_60", "sm_61", "sm_70", "sm_80", "sm_90", "sm_90a"]);
    let shard = |args: &[&str]| {
        project.run(&[&["test", "--shim", "cluster_wait", "--no-cache", "--shard"], args].concat()).passes()
    };
    // A refused cell costs next to nothing.
    shard(&["1/2", "--toolchain", "llvm-22"]).prints(&["5 cells: 1 passed, 4 refused"]);
    shard(&["2/2", "--toolchain", "llvm-22"]).prints(&["1 cell: 1 passed"]);
    let second = shard(&["2/2"]).complains(&["on llvm-22"]);
    assert!(!second.stderr.contains("llvm-16"), "{}", second.stderr);
    shard(&["500/1000"]).prints(&["0 cells"]);
    for wrong in ["0/3", "4/3", "1/0", "1", "a/b"] {
        project.run(&["test", "--shard", wrong]).exits(2).complains(&["I from 1 to N"]);
    }
}

#[test]
fn merge_passes_only_what_one_whole_run_would() {
    let own = "[[shim]]\nname = 'own'\ndoc = ''\neffects = ['memory']\nptx = 'membar.gl;'\nexpect = ['membar']";
    let project = Project::with_llvm(&[22], &["sm_80"]).file("shims/own.toml", own);
    let test = |args: &[&str]| project.run(&[&["test", "--shim=own", "--report=r.json"], args].concat()).passes();
    let merge = || project.run(&["merge", "r.json", "--shim=own"]);
    test(&["--sabotage=no-nomerge"]);
    merge().exits(1).complains(&["r.json comes from a run with `--sabotage`"]);
    test(&["--update"]);
    merge().passes();

    let snapshot = project.read("tests/snapshots/own.snap");
    project.write("tests/snapshots/own.snap", snapshot.replace("membar.gl", "membar.sys"));
    merge().exits(1).prints(&["differs from its snapshot"]);
    project.write("tests/snapshots/own.snap", snapshot);
    project.write("shims/own.toml", own.replace('\n', "\r\n"));
    merge().passes();
    project.write("shims/own.toml", own.replace(".gl", ".cta"));
    merge().exits(1).complains(&["r.json is stale"]);
}

#[test]
fn merge_wants_the_proofs() {
    let project = Project::with_llvm(&[22], &["sm_80"]);
    let listed = project.run(&["list", "--format=json"]).passes().json();
    let names = listed.as_array().unwrap().iter().map(|shim| shim["name"].as_str().unwrap());
    project.run(&["test", "--shim", &Vec::from_iter(names).join(","), "--report=r.json"]).passes();
    project.run(&["merge", "r.json"]).exits(1).complains(&["lack the proofs", "llvm-22 on sm_80"]);
    project.run(&["test", "--report=r.json", "--update"]).passes();
    assert!(!project.path("tests").exists(), "a built-in shim gets no snapshot unless it is named");
    project.run(&["merge", "r.json"]).passes();
}

#[test]
fn merge_fails_like_test_where_no_toolchain_serves_a_target() {
    let project = Project::with_llvm(&[16, 22], &["sm_80", "sm_100"]);
    project.write("matrix.toml", project.read("matrix.toml").replace("12.9", "12.0"));
    let run = |args: &[&str]| project.run(&[args, &["--shim=sync_threads"]].concat());
    run(&["test"]).exits(2).complains(&["too old for sm_100"]);
    run(&["test", "--toolchain=llvm-16", "--report=a.json"]).passes();
    run(&["test", "--toolchain=llvm-22", "--report=b.json"]).passes();
    run(&["merge", "a.json", "b.json"]).exits(2).complains(&["too old for sm_100"]);
}

#[test]
fn diff_does_not_pass_an_incomplete_report() {
    let project = Project::with_llvm(&[22], &["sm_80", "sm_90"]);
    project.run(&["test", "--shim=sync_threads", "--update", "--report=whole.json"]).passes();
    project.run(&["test", "--shim=sync_threads", "--sm=80", "--report=part.json"]).passes();
    project.commit();
    let diff = |args: &[&str]| project.run(&[&["diff", "HEAD", "--exit-code", "--report"], args].concat());
    diff(&["whole.json"]).passes();
    diff(&["part.json"]).exits(1).prints(&["incomplete: its reports lack 1 cell"]);
    diff(&["part.json", "--sm=80"]).passes();
}
