//! `init`, colour and progress.

use crate::support::{Project, Run};

#[test]
fn a_log_gets_plain_lines_and_no_color_wins_over_forced_colour() {
    let project = Project::with_llvm(&[22], &["sm_90"]).with_own_cache();
    let test = || project.command(&["test", "--shim=cluster_wait", "--no-cache", "--jobs=1"]);
    let plain = Run::of(test().env("CLICOLOR_FORCE", "1")).passes();
    assert_eq!(plain.stderr, "Testing 1 cell on llvm-22\nTrying hostile callers on llvm-22\n");
    assert!(!plain.stdout.contains('\u{1b}'));
    assert!(Run::of(test().env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR")).passes().stdout.contains('\u{1b}'));
}

#[test]
fn init_makes_a_project_that_works_and_never_overwrites_one() {
    let project = Project::empty();
    project.run(&["init"]).passes();
    let counts = project.run(&["test", "--shim", "back_off", "--format", "json"]).passes().json();
    assert_eq!((counts["cells"].as_u64(), counts["passed"].as_u64()), (Some(12), Some(12)));
    project.write("matrix.toml", "ours");
    project.run(&["init"]).exits(2).complains(&["matrix.toml already exists"]);
    assert_eq!(project.read("matrix.toml"), "ours");
}
