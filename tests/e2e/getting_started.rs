//! The commands of docs/getting-started.md work as they are printed.

use crate::support::{Project, Run, shell};

#[test]
fn they_lead_from_an_empty_folder_to_a_tested_shim_in_a_kernel() {
    let blocks = include_str!("../../docs/getting-started.md").split("```sh\n").skip(1);
    let script = String::from_iter(blocks.map(|block| block.split_once("```\n").unwrap().0));
    let project = Project::empty();
    Run::of(&mut shell(&project.path(""), &format!("set -euo pipefail\n{script}"))).passes().prints(&[
        "redux.sync.add",
        "shfl.sync",
        "u32 warp_total(u32 value)",
    ]);
    assert!(project.read("tests/snapshots/warp_total.snap").contains("redux.sync.add"));
}
