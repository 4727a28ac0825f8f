//! A project with one change of each kind since its last commit.

use super::Project;

pub const MARKUP: &str = "</script><img src=x onerror=alert(1)> ``` @all";

/// Makes the project and runs `test` after the change, which leaves pending snapshots and `report.json`.
pub fn changed_project() -> Project {
    let project = Project::with_llvm(&[16, 17, 22], &["sm_70", "sm_80", "sm_86", "sm_90"]);
    project.write("shims/own.toml", include_str!("../cases/review/before.toml"));
    project.run(&["test", "--update", "--family", "own,cluster"]).passes();
    project.commit();
    project.write("shims/own.toml", include_str!("../cases/review/after.toml"));
    project.run(&["test", "--family", "own", "--report", "report.json"]).exits(1);
    project
}
