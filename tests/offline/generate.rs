//! How `generate` treats its folder.

use crate::support::{Project, Run};

const LIBRARY: &str = "generated/llvm/llvm-16/sm_90.ll";

#[test]
fn it_needs_no_toolchain_and_writes_only_what_changed() {
    let project = Project::with_llvm(&[16, 22], &["sm_60", "sm_90"]);
    let generate = |args: &[&str]| {
        Run::of(project.command(&["generate", "--offline"]).args(args).env("PTXSHIM_HOME", project.path("home")))
    };
    generate(&["--check"]).exits(1).prints(&["out of date: generated/llvm/llvm-16/sm_90.ll"]);
    assert!(!project.path("generated").exists() && !project.path("ptxshim.lock").exists());
    generate(&[]).passes();
    assert!(!project.path("home/tools").exists());
    assert!(!project.read("ptxshim.lock").contains("://"));

    let (first, written) = (project.read(LIBRARY), project.path(LIBRARY).metadata().unwrap().modified().unwrap());
    generate(&[]).passes().prints(&["all up to date"]);
    assert_eq!(project.path(LIBRARY).metadata().unwrap().modified().unwrap(), written);

    project.write(LIBRARY, first.replace("nomerge", ""));
    generate(&["--check"]).exits(1).has(1, "out of date");
    generate(&[]).passes().prints(&["1 written"]);
    assert_eq!(project.read(LIBRARY), first);
    generate(&["--check"]).passes();
}

#[test]
fn it_removes_its_own_stale_files_and_no_others() {
    let project = Project::with_llvm(&[16, 22], &["sm_90"]);
    project.run(&["generate"]).passes();
    project.write("generated/llvm/llvm-16/notes.ll", "; ours");
    project.write("matrix.toml", Project::with_llvm(&[22], &["sm_90"]).read("matrix.toml"));
    project.run(&["generate", "--check"]).exits(1).prints(&[&format!("stale: {LIBRARY}")]);
    project.run(&["generate"]).passes();
    assert!(!project.path(LIBRARY).exists());
    assert_eq!(project.read("generated/llvm/llvm-16/notes.ll"), "; ours");
}

#[test]
fn it_does_not_overwrite_a_folder_that_is_not_its_own() {
    let project = Project::with_llvm(&[16], &["sm_90"]).file(LIBRARY, "; ours");
    project.run(&["generate"]).exits(2).complains(&["did not generate that file"]);
    assert_eq!(project.read(LIBRARY), "; ours");
}

#[test]
fn it_rewrites_its_own_file_but_not_a_users_at_a_new_path() {
    let project = Project::with_llvm(&[22], &["sm_90"]);
    project.run(&["generate"]).passes();
    project.write("generated/llvm/llvm-22/sm_90.ll", "");
    project.run(&["generate"]).passes().prints(&["1 written"]);

    project.write(LIBRARY, "; ours");
    project.write("matrix.toml", Project::with_llvm(&[16, 22], &["sm_90"]).read("matrix.toml"));
    project.run(&["generate"]).exits(2).complains(&[LIBRARY, "did not generate that file"]);
    assert_eq!(project.read(LIBRARY), "; ours");
}
