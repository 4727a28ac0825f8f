//! No command deletes or replaces a file that is not its own, or ignores one without a word.

use crate::support::{Project, Run};

const KERNEL: &str = "define ptx_kernel void @k() { ret void }";

#[test]
fn prune_leaves_what_is_not_a_cache_entry() {
    let project = Project::empty().file("k.ll", KERNEL);
    let run = |args: &[&str]| Run::of(&mut project.command_in_own_home(args)).passes();
    run(&["lower", "k.ll", "--toolchain=local", "--sm=80"]);
    assert!(!project.tree("home/cache").is_empty());
    let foreign = ["home/cache/ab/notes.txt", "home/cache/pip/0123456789abcdef0123456789abcd", "home/cache/readme"];
    foreign.iter().for_each(|path| project.write(path, "mine"));
    run(&["cache", "prune", "--days=0"]);
    assert_eq!(Vec::from_iter(project.tree("home/cache").into_keys()), foreign);
}

#[test]
fn lower_does_not_write_over_an_input() {
    let project = Project::empty().file("k.ll", KERNEL).file("library.ll", "; empty");
    std::os::unix::fs::symlink("k.ll", project.path("link.ll")).unwrap();
    for output in ["k.ll", "./k.ll", "link.ll", "library.ll"] {
        let args = ["lower", "k.ll", "--link=library.ll", "--toolchain=local", "--sm=80", "-o", output];
        project.run(&args).exits(2).complains(&["it is also an input"]);
    }
    assert_eq!((project.read("k.ll"), project.read("library.ll")), (KERNEL.into(), "; empty".into()));
}

#[test]
fn a_shim_file_in_a_subfolder_is_named() {
    let project = Project::with_llvm(&[22], &["sm_80"]).file("shims/more/own.toml", "");
    project.run(&["list"]).passes().complains(&["warning: shims/more/own.toml is ignored"]);
}

#[test]
fn a_full_standard_error_changes_no_verdict() {
    let project = Project::empty().file("k.ll", KERNEL);
    let run = |file| {
        let mut command = project.command(&["lower", file, "--toolchain=local", "--sm=80"]);
        Run::of(command.stderr(std::fs::File::create("/dev/full").unwrap()))
    };
    run("k.ll").passes().has(1, ".entry k(");
    run("absent.ll").exits(2);
}
