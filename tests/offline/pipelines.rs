//! What the pipelines that `ci` prints may do, and their check of generated files.

use crate::support::Project;
use crate::support::pipeline::{SHIM, pipeline, project, script, shell};
use serde_json::Value;

#[test]
fn a_forks_pull_request_gets_no_secret_no_write_access_and_no_gpu() {
    let workflow = pipeline(&project(), &["github", "--gpu"]);
    assert_eq!(workflow["permissions"], serde_json::json!({ "contents": "read" }));
    assert!(
        !["secrets.", "pull_request_target", "write\""]
            .iter()
            .any(|word| workflow.to_string().replace("overwrite", "").contains(word))
    );
    assert!(workflow["jobs"]["bundle"]["if"].as_str().unwrap().contains("head.repo.full_name == github.repository"));
    for (name, job) in workflow["jobs"].as_object().unwrap() {
        assert_eq!(job["runs-on"][0] == "self-hosted", job["needs"] == "bundle", "{name}");
        let mut scripts = job["steps"].as_array().unwrap().iter().filter_map(|step| step["run"].as_str());
        assert!(scripts.all(|script| !script.contains("${{")), "{name} pastes an expression into a script");
    }
}

#[test]
fn the_check_of_generated_files_can_fail_whether_or_not_they_are_committed() {
    let project = Project::with_llvm(&[22], &["sm_80"]).file(".gitignore", "generated\n").file("shims/own.toml", SHIM);
    project.run(&["ci", "github"]).exits(2).complains(&["in no registry", "--install-from"]);
    let workflow: Value =
        serde_yaml::from_str(&project.run(&["ci", "github", "--install-from=ptxshim"]).passes().stdout).unwrap();
    let check = || {
        project.commit();
        shell(&project, script(&workflow, "generated"), &[])
    };
    check().exits(1).prints(&["out of date: ptxshim.lock"]);
    project.run(&["generate", "--lock-only"]).passes();
    assert!(!project.path("generated").exists());
    check().passes();

    project.run(&["generate"]).passes();
    project.write(".gitignore", "");
    check().passes();
    project.write("shims/own.toml", SHIM.replace("membar.gl", "membar.sys"));
    check().exits(1).prints(&["out of date: generated/llvm/llvm-22"]);
}

#[test]
fn the_emulated_run_denies_skips_on_request() {
    let denies = |args: &[&str]| script(&pipeline(&project(), args), "emulate").contains("--emulate --deny-skips");
    assert!(denies(&["github", "--deny-skips"]) && !denies(&["github"]));
}

#[test]
fn values_with_which_no_pipeline_could_work_are_refused() {
    let project = Project::with_llvm(&[22], &["sm_80"]);
    let ci = |args: &[&str]| project.run(&[&["ci", "buildkite"], args].concat());
    for (wrong, reason) in [
        ("--install-from=", "blank"),
        ("--install-from= ", "blank"),
        ("--install-from=-x", "taken for an option"),
        ("--install-from=https://", "no complete URL"),
        ("--install-from=git@example.invalid:ptxshim", "ssh://"),
        ("--install-from=ptxshim.whl", "--wheel"),
        ("--wheel=", "blank"),
        ("--wheel=dist/ptxshim-*.whl", "no pattern"),
        ("--wheel=numpy", "a requirement such as"),
    ] {
        ci(&[wrong]).exits(2).complains(&[reason]);
    }
    for (wrong, reason) in [
        ("--runner=a,,b", "blank"),
        ("--runner=os=", "a key and a value"),
        ("--runner=a,b", "`queue` more than one value"),
        ("--gpu=", "blank"),
        ("--generated=../out", "top of the repository"),
        ("--check=", "blank"),
        ("--check=/k.ll", "top of the repository"),
        ("--branch=", "blank"),
        ("--branch=a b", "no branch of that name"),
        ("--shards=21", "at most 20"),
        ("--wheel=ptxshim", "cannot be used with"),
        ("--own", "chooses nothing"),
    ] {
        ci(&["--install-from=tools", wrong]).exits(2).complains(&[reason]);
    }
    for wheel in ["dist/my wheel.whl", "https://example.invalid/p.whl", "ptxshim @ https://example.invalid/p.whl"] {
        ci(&["--wheel", wheel]).passes().prints(&["pip install", wheel]).has(0, "cargo");
    }
    ci(&["--wheel=ptxshim==0.1.*"]).passes().complains(&["your own index"]);
}

#[test]
fn buildkite_gets_shards_once_there_are_more_toolchains_than_it_runs_jobs() {
    let ci = |count: u32| {
        let toolchains = String::from_iter((0..count).map(|n| format!("[[toolchain]]\nname = 't{n}'\nllvm = '22'\n")));
        let project = Project::empty().file("matrix.toml", format!("targets = [80]\nptxas = '12.9'\n{toolchains}"));
        project.run(&["ci", "buildkite", "--install-from=tools"]).passes()
    };
    ci(20).prints(&["- \"t19\""]).has(0, "--shard");
    ci(21).prints(&["--shard \"$$PART/20\"", "- \"20\""]).has(0, "- \"21\"");
}

#[test]
fn a_shim_that_would_fail_for_lack_of_a_snapshot_is_named() {
    let project = Project::with_llvm(&[22], &["sm_80"]).file("shims/own.toml", SHIM);
    project.write("tests/snapshots/sync_threads.snap", "");
    project.run(&["ci", "github", "--install-from=tools"]).passes().complains(&["will fail", "`flush`"]);
    project.run(&["list", "--own"]).passes().prints(&["flush", "sync_threads"]).has(0, "cluster_wait");
}
