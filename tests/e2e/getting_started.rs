//! The commands of docs/getting-started.md work as they are printed, and the pipeline that they make is green.

use crate::support::pipeline::{self, script};
use crate::support::{Project, Run, is_exhaustive, shell};
use serde_json::Value;

/// Runs the jobs that need no GPU, each on a clean checkout. The binary under test stands in for the job `build`.
fn run_workflow(project: &Project, workflow: &str) {
    let workflow: Value = serde_yaml::from_str(workflow).unwrap();
    let mut jobs = Vec::from_iter(workflow["jobs"].as_object().unwrap().keys());
    jobs.sort();
    assert_eq!(jobs, ["build", "emulate", "generated", "newest", "review", "test"]);
    let run = |job: &str, variable: (&str, &str)| {
        project.git(&["reset", "--hard"]);
        project.git(&["clean", "-dfx", "--exclude=ptxshim-ci/reports"]);
        // The whole sample of `conform` in the job `newest` takes a minute, and pipelines.rs runs it already.
        let script = script(&workflow, job).replace("--sample 100 --count 100", "--sample 2 --count 1");
        pipeline::shell(project, &script, &[variable]).passes()
    };
    run("generated", ("BASE", "")).prints(&["The lock is up to date"]);
    for part in workflow["jobs"]["test"]["strategy"]["matrix"]["part"].as_array().unwrap() {
        run("test", ("PART", part.as_str().unwrap())).prints(&[" 0 failed, 0 skipped"]);
    }
    run("emulate", ("BASE", "")).prints(&["shims passed"]);
    // GitHub gives this as the previous head of a branch's first push.
    run("review", ("BASE", &"0".repeat(40))).prints(&[" 0 failed, 0 skipped"]);
    run("newest", ("BASE", "")).prints(&["Tested"]);
}

#[test]
fn they_lead_from_an_empty_folder_to_a_tested_shim_and_a_green_pipeline() {
    let blocks = include_str!("../../docs/getting-started.md").split("```sh\n").skip(1);
    let script = String::from_iter(blocks.map(|block| block.split_once("```\n").unwrap().0));
    let project = Project::empty().file(".git/user", "[user]\nname = test\nemail = test@example.invalid\n");
    let mut guide = shell(&project.path(""), &format!("set -u\n{script}"));
    guide.env("GIT_CONFIG_GLOBAL", project.path(".git/user")).env("PTXSHIM_GIT_URL", "https://example.invalid/ptxshim");
    Run::of(&mut guide).passes().prints(&[
        "redux.sync.add",
        "shfl.sync",
        "u32 warp_total(u32 value)",
        "llvm-23 is new, and is compared with llvm-22",
    ]);
    let snapshots = Vec::from_iter(project.tree("tests/snapshots").into_keys());
    assert_eq!(snapshots, ["tests/snapshots/back_off.snap", "tests/snapshots/warp_total.snap"]);
    assert_eq!(project.git(&["status", "--porcelain"]).stdout, "");

    run_workflow(&project, &project.read(".github/workflows/ptxshim.yml"));
    if is_exhaustive() {
        project.git(&["reset", "--hard"]);
        run_workflow(&project, &project.run(&["ci", "github", "--install-from=tools"]).passes().stdout);
    }
}
