//! No run of `test` loses a cell of a snapshot, or of the change that waits beside it.

use crate::support::{Project, Run};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

const SNAPSHOT: &str = "tests/snapshots/ours.snap";
const PENDING: &str = "tests/snapshots/ours.snap.new";
const TARGETS: [&str; 6] = ["sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"];

fn shim(scope: &str) -> String {
    format!("[[shim]]\nname = 'ours'\ndoc = ''\neffects = ['memory']\nptx = 'membar.{scope};'\nexpect = ['membar']")
}

fn test(project: &Project, args: &[&str]) -> Run {
    Run::of(project.command(&["test", "--shim=ours"]).args(args))
}

fn recorded() -> Project {
    let project = Project::with_llvm(&[22], &TARGETS).file("shims/ours.toml", shim("cta"));
    test(&project, &["--update"]).passes();
    project.commit();
    project
}

fn changed_cells(project: &Project) -> u64 {
    project.run(&["diff", "HEAD", "--format=json"]).passes().json()["changed"].as_u64().unwrap()
}

#[test]
fn filtered_runs_add_to_a_pending_snapshot_and_take_from_it() {
    let project = recorded().file("shims/ours.toml", shim("gl"));
    test(&project, &["--sm=60"]).exits(1);
    test(&project, &["--sm=70,80"]).exits(1);
    assert_eq!(changed_cells(&project), 3);
    test(&project, &["--sm=60", "--update"]).passes();
    assert_eq!(changed_cells(&project), 3);
    project.write("shims/ours.toml", shim("cta"));
    test(&project, &["--sm=70,80"]).passes();
    assert!(!project.path(PENDING).exists());
}

#[test]
fn a_pending_snapshot_does_not_hide_a_later_edit() {
    let project = recorded().file("shims/ours.toml", shim("gl"));
    test(&project, &["--sm=60"]).exits(1);
    std::fs::File::open(project.path(PENDING)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    project.write(SNAPSHOT, project.read(SNAPSHOT).replace("membar.cta", "membar.sys"));
    project.run(&["diff", "HEAD"]).passes().prints(&["membar.sys", "leaves out 1 pending snapshot"]);
}

#[test]
fn updates_at_the_same_time_keep_each_others_cells() {
    let project = recorded();
    let whole = project.read(SNAPSHOT);
    for _ in 0..5 {
        project.write(SNAPSHOT, "");
        let start =
            |sm| project.command(&["test", "--shim=ours", "--update", "--sm", sm]).stdout(Stdio::null()).spawn();
        assert!(TARGETS.map(start).into_iter().all(|child| child.unwrap().wait().unwrap().success()));
        assert_eq!(project.read(SNAPSHOT), whole);
    }
}

#[test]
fn only_a_run_of_all_its_cells_replaces_a_snapshot_with_conflict_markers() {
    let project = recorded();
    let whole = project.read(SNAPSHOT);
    let conflict =
        whole.replace("    membar.cta;", "<<<<<<< HEAD\n    membar.cta;\n=======\n    membar.gl;\n>>>>>>> b");
    project.write(SNAPSHOT, &conflict);
    test(&project, &["--update", "--sm=60"]).exits(2).complains(&["conflict marker", "test --update --shim ours"]);
    assert_eq!(project.read(SNAPSHOT), conflict);
    test(&project, &["--update"]).passes();
    assert_eq!(project.read(SNAPSHOT), whole);
}

#[test]
fn a_snapshot_reads_alike_however_an_editor_saved_it() {
    let project = recorded();
    let whole = project.read(SNAPSHOT);
    for saved in [whole.replace('\n', " \t\n"), whole.replace('\n', "\r\n"), format!("\u{feff}{}", whole.trim_end())] {
        project.write(SNAPSHOT, saved);
        test(&project, &[]).passes().has(0, "No snapshot");
    }
}

#[test]
fn a_read_only_checkout_gets_its_verdict() {
    const CAP_DAC_OVERRIDE: libc::c_ulong = 1;
    let project = recorded();
    std::fs::remove_file(project.path("ptxshim.lock")).unwrap();
    let set_mode = |mode| {
        for folder in ["", "tests/snapshots"] {
            std::fs::set_permissions(project.path(folder), std::fs::Permissions::from_mode(mode)).unwrap();
        }
    };
    let test = || {
        let mut command = project.command(&["test", "--shim=ours"]);
        // Root may write anywhere unless it drops this capability. For another user the call fails, and is not needed.
        // SAFETY: the closure makes one system call, which is allowed between `fork` and `exec`.
        unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_CAPBSET_DROP, CAP_DAC_OVERRIDE))) };
        Run::of(&mut command)
    };
    set_mode(0o555);
    test().passes().complains(&["warning: cannot write ptxshim.lock"]);
    project.write("shims/ours.toml", shim("gl"));
    test().exits(1).prints(&["+    membar.gl;"]);
    set_mode(0o755);
}
