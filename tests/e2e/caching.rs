//! A run redoes what has changed, and nothing else.

use crate::support::{Project, Run, install};
use std::process::Stdio;

const SHIMS: &str = "
    [[shim]]
    name = 'inner'
    doc = ''
    effects = ['memory']
    ptx = 'membar.cta;'
    expect = ['membar']

    [[shim]]
    name = 'outer'
    doc = ''
    effects = ['memory']
    ir = \"call void @ptxshim_inner()\\nret void\"
    expect = ['membar']

    [[shim]]
    name = 'apart'
    doc = ''
    effects = ['memory']
    ptx = 'membar.sys;'
    expect = ['membar']";

const TEST: [&str; 3] = ["test", "--family=ours", "--report=report.json"];

fn project() -> Project {
    Project::with_llvm(&[22], &["sm_60", "sm_90"]).file("shims/ours.toml", SHIMS).with_own_cache()
}

/// Runs `test` and returns its progress lines, which count the cells that it compiled.
fn progress(project: &Project) -> String {
    project.run(&TEST).passes().stderr.replace("Trying hostile callers on llvm-22\n", "")
}

#[test]
fn an_edit_redoes_the_cells_of_that_shim_and_of_its_callers() {
    let project = project();
    assert_eq!(progress(&project), "Testing 6 cells on llvm-22\n");
    assert_eq!(progress(&project), "");
    project.write("shims/ours.toml", format!("# A comment.\n{}", SHIMS.replace("membar.sys", "membar.gl")));
    assert_eq!(progress(&project), "Testing 2 cells on llvm-22\n");
    project.write("shims/ours.toml", SHIMS.replace("membar.cta", "membar.gl"));
    assert_eq!(progress(&project), "Testing 4 cells on llvm-22\n");
    assert!(!project.read("report.json").contains("membar.cta"));
    Run::of(project.command(&TEST).arg("--no-cache")).passes().complains(&["Testing 6 cells"]);
}

#[test]
fn an_edited_shim_redoes_no_proof() {
    let project = project();
    let prove = || project.run(&["test", "--revert=twin-kernels-merged"]).passes().stderr;
    assert!(prove().contains("Proving"));
    project.write("shims/ours.toml", SHIMS.replace("membar.sys", "membar.gl"));
    assert_eq!(prove(), "");
}

#[test]
fn another_library_ptxas_or_ptx_version_redoes_every_cell() {
    let project = project();
    let (matrix, ptxas) = (project.read("matrix.toml"), project.path("ptxas"));
    std::fs::copy(install("ptxas-12.9").join("bin/ptxas"), &ptxas).unwrap();
    let changes = [
        matrix.clone(),
        matrix.replace("llvm = \"22\"", "llvm = \"21\""),
        format!("ptx = '8.0'\n{matrix}"),
        matrix.replace("\"12.9\"", "{ path = 'ptxas' }"),
    ];
    install("llvm-21");
    for changed in changes {
        project.write("matrix.toml", &changed);
        assert!(progress(&project).contains("Testing 6 cells"), "{changed}");
    }
    assert_eq!(progress(&project), "");
    std::fs::File::open(&ptxas).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(progress(&project).contains("Testing 6 cells"));
}

#[test]
fn a_corrupt_or_pruned_entry_is_computed_again() {
    let project = project();
    progress(&project);
    let right = project.read("report.json");
    let corruptions: [fn(&mut Vec<u8>); 3] =
        [|entry| entry.clear(), |entry| entry.truncate(entry.len() / 2), |entry| *entry.last_mut().unwrap() ^= 1];
    for corrupt in corruptions {
        for (path, mut entry) in project.tree("home/cache") {
            corrupt(&mut entry);
            project.write(&path, entry);
        }
        assert!(progress(&project).contains("Testing 6 cells"));
        assert_eq!(project.read("report.json"), right);
    }
    project.run(&["cache", "prune"]).passes().prints(&["lost 0 files"]);
    project.run(&["cache", "prune", "--days=0"]).passes();
    assert!(project.tree("home/cache").is_empty());
    assert!(progress(&project).contains("Testing 6 cells"));
}

#[test]
fn two_runs_at_once_agree_with_one_alone_and_leave_a_whole_cache() {
    let project = Project::with_llvm(&[16, 22], &["sm_60", "sm_90"]).with_own_cache();
    let test = |report: &str| project.command(&["test", "--family=fence,cluster", "--update", "--report", report]);
    let children =
        ["a.json", "b.json"].map(|report| test(report).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    for child in children {
        Run::from_output(child.wait_with_output().unwrap(), "test".into()).passes();
    }
    let snapshots = project.tree("tests");
    assert_eq!(Run::of(&mut test("cached.json")).passes().stderr, "");
    Run::of(test("alone.json").arg("--no-cache")).passes();
    assert!(
        ["a.json", "b.json", "cached.json"].iter().all(|report| project.read(report) == project.read("alone.json"))
    );
    assert!(project.tree("tests") == snapshots);
}

#[test]
fn no_pass_of_a_ptxas_behind_a_script_is_cached() {
    let project = project().file("k.ll", "define ptx_kernel void @k() { ret void }");
    project.write("matrix.toml", project.read("matrix.toml").replace("\"12.9\"", "{ path = 'ptxas' }"));
    // Only the file that the script reads changes, and `--version` stays as it was.
    let real = install("ptxas-12.9").join("bin/ptxas");
    project.write("ptxas", format!("#!/bin/sh\nexec {real:?} \"$@\" $(cat {:?})", project.path("options")));
    std::fs::set_permissions(project.path("ptxas"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    let lower = || project.run(&["lower", "k.ll", "--toolchain=llvm-22", "--sm=90"]);
    project.write("options", "");
    progress(&project);
    lower().passes();
    project.write("options", "--entry absent");
    lower().refuses(&["ptxas rejects"]);
    project.run(&TEST).exits(1);
}
