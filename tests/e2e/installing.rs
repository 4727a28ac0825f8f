//! Installs are whole or absent, whatever happens to them. Each test has an empty home of its own.

use crate::support::{Project, Run, install};
use std::process::{Command, Stdio};

fn installed(project: &Project) -> usize {
    std::fs::read_dir(project.path("home/tools")).map_or(0, Iterator::count)
}

fn hidden_downloads(project: &Project) -> usize {
    let entries = std::fs::read_dir(project.path("home/downloads/packages")).into_iter().flatten().flatten();
    entries.filter(|entry| entry.path().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".")).count()
}

const INSTALL: [&str; 3] = ["toolchain", "install", "ptxas-12.9"];

#[test]
fn a_killed_install_leaves_nothing_and_two_at_once_then_both_succeed() {
    let project = Project::empty();
    let mut child = project.command_in_own_home(&INSTALL).stderr(Stdio::null()).spawn().unwrap();
    while hidden_downloads(&project) == 0 {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it began to unpack");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(installed(&project), 0);

    let children = [(); 2]
        .map(|()| project.command_in_own_home(&INSTALL).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let runs = children.map(|child| Run::from_output(child.wait_with_output().unwrap(), "install".into()).passes());
    assert_eq!(runs.iter().filter(|run| run.stderr.contains("Installing ptxas")).count(), 1);
    assert_eq!(installed(&project), 2, "ptxas and its nvdisasm");
    let prefix = runs[0].stdout.split_whitespace().nth(1).unwrap();
    Run::of(Command::new(format!("{prefix}/bin/ptxas")).arg("--version")).passes().prints(&["release 12.9"]);
    assert!(!project.path("home/staging/ptxas-12.9").exists());
    assert_eq!(hidden_downloads(&project), 0);
}

#[test]
fn a_wrong_checksum_installs_nothing() {
    let project = Project::with_llvm(&[16], &["sm_80"]);
    let pin = format!("{{ file = 'linux-64/libzlib-1.3.1-hb9d3cd8_2.conda', sha256 = '{}' }}", "0".repeat(64));
    project.write(
        "ptxshim.lock",
        format!("format = 1\n[tool.'ptxas-12.9']\npackages.linux-64 = [{pin}]\npackages.linux-aarch64 = [{pin}]"),
    );
    Run::of(&mut project.command_in_own_home(&INSTALL)).exits(2).complains(&["cannot install ptxas-12.9", "hash"]);
    assert_eq!(installed(&project), 0);
}

#[test]
fn a_toolchain_by_path_works_and_stays_out_of_the_lock_and_the_snapshots() {
    let project = Project::with_llvm(&[22], &["sm_90"]);
    std::os::unix::fs::symlink(install("llvm-16"), project.path("my llvm; é")).unwrap();
    let ptxas = install("ptxas-12.9").join("bin/ptxas");
    let own =
        format!("[[toolchain]]\nname = 'mine'\nllvm = {{ path = 'my llvm; é' }}\nptxas = {{ path = {ptxas:?} }}\n");
    project.write("matrix.toml", project.read("matrix.toml") + &own);
    project.run(&["test", "--shim", "cluster_wait", "--update"]).passes().prints(&["2 passed"]);
    project.run(&["toolchain", "list"]).passes().prints(&["16.0.6"]);
    assert!(
        !project.read("ptxshim.lock").contains("my llvm")
            && !project.read("tests/snapshots/cluster_wait.snap").contains("mine")
    );
}

#[test]
fn a_library_that_is_not_llvm_is_named() {
    let project = Project::empty().file("notes.txt", "not a library");
    let zlib = install("llvm-16").join("lib/libz.so.1");
    for (path, cause) in [
        (zlib, "is not LLVM"),
        (project.path("notes.txt"), "cannot be loaded"),
        (project.path(""), "holds no shared libLLVM"),
    ] {
        project.write(
            "matrix.toml",
            format!("targets = [80]\nptxas = '12.9'\n[[toolchain]]\nname = 'x'\nllvm = {{ path = {path:?} }}"),
        );
        project.run(&["explain", "sync_threads"]).exits(2).complains(&[cause]);
    }
}
