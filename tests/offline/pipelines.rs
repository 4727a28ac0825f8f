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
