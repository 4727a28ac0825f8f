//! What users stored with a release opens whole in every later one. The files of a released format never change.

use crate::support::stored::{run_bundle, stored};

#[test]
fn format_1_opens_whole() {
    let project = stored(1);
    project.run(&["explain", "back_off", "--offline"]).passes().prints(&["direct", "inline"]);
    project.run(&["test", "--shim=back_off"]).passes().prints(&["2 passed"]).has(0, "No snapshot");
    // The snapshot has an older spelling, which is no reason to write it again.
    let snapshot = project.read("tests/snapshots/back_off.snap");
    project.run(&["test", "--shim=back_off", "--update"]).passes();
    assert_eq!(project.read("tests/snapshots/back_off.snap"), snapshot);
    project.run(&["test", "--revert=no-lookup-tables"]).passes().prints(&["is needed"]);
    project.run(&["merge", "report.json", "--shim=back_off"]).passes().prints(&["2 passed"]);
    run_bundle(&project).complains(&["no NVIDIA GPU can be used here"]);
}
