//! The pipelines that `ci` prints pass their services' linters, and their own shell steps work.

use crate::support::{self, Project, Run, install};
use serde_json::Value;
use std::process::Command;

const SHIM: &str = "[[shim]]\nname = \"flush\"\ndoc = \"Fences.\"\neffects = [\"memory\"]\nptx = \"membar.gl;\"\nexpect = [\"membar\"]\n";

/// A committed project in a folder whose name needs quoting.
const MATRIX: &str = "it's $gpu/matrix.toml";

fn project() -> Project {
    let project = Project::with_llvm(&[16, 22], &["sm_70", "sm_80"]).file("it's $gpu/shims/own.toml", SHIM);
    std::fs::rename(project.path("matrix.toml"), project.path(MATRIX)).unwrap();
    project.write(".gitignore", "ptxshim-ci\n");
    project.commit();
    project
}

fn ptxshim(project: &Project, args: &[&str]) -> Run {
    project.run(&[args, &["--matrix", MATRIX]].concat())
}

fn pipeline(project: &Project, args: &[&str]) -> Value {
    serde_yaml::from_str(&ptxshim(project, &[&["ci"], args].concat()).passes().stdout).unwrap()
}

/// Runs a script as GitHub does, with the binary under test in place of the one that the pipeline builds.
fn shell(project: &Project, script: &str, variables: &[(&str, &str)]) -> Run {
    let mut bash = support::shell(&project.path(""), script);
    bash.envs(variables.iter().copied());
    Run::of(bash.env("CI", "true").env("GITHUB_STEP_SUMMARY", project.path("ptxshim-ci/summary")))
}

/// The last script of a job, which does its work.
fn script<'a>(workflow: &'a Value, job: &str) -> &'a str {
    workflow["jobs"][job]["steps"].as_array().unwrap().iter().rev().find_map(|step| step["run"].as_str()).unwrap()
}

#[test]
fn pipelines_pass_their_linters() {
    let project = project();
    let (actionlint, schemas) = (install("actionlint-1.7").join("bin"), install("check-jsonschema-0.35").join("bin"));
    let lint = |service: &str, text: &str| {
        project.write("pipeline.yml", text);
        let (program, options): (_, [String; 2]) = match service {
            // SC2016 doubts that the `$` in the folder's name is meant to be quoted.
            "github" => (
                actionlint.join("actionlint"),
                [format!("-shellcheck={}/shellcheck", actionlint.display()), "-ignore=SC2016".into()],
            ),
            _ => (schemas.join("check-jsonschema"), ["--builtin-schema".into(), "vendor.buildkite".into()]),
        };
        Run::of(Command::new(program).args(options).arg("pipeline.yml").current_dir(project.path("")))
    };
    for service in ["github", "buildkite"] {
        let plain = ptxshim(&project, &["ci", service]).passes().prints(&["- \"llvm-16\""]).has(0, "--bundle");
        lint(service, &plain.stdout).passes();
        let full = [
            "ci",
            service,
            "--shards",
            "3",
            "--runner",
            "linux",
            "--gpu",
            "self-hosted",
            "--generated",
            "out",
            "--sm",
            "80",
        ];
        let full =
            ptxshim(&project, &full).passes().prints(&["--sanitize memcheck", "--sanitize racecheck", "validate"]);
        lint(service, &full.stdout).passes();
        lint(service, &full.stdout.replace("needs:", "need:").replace("depends_on:", "depends:")).exits(1);
    }
    ptxshim(&project, &["ci", "github", "--runner", "${{ secrets.KEY }}"])
        .exits(2)
        .complains(&["cannot stand in a pipeline"]);
}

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
fn the_workflows_three_shards_merge_into_one_whole_run() {
    let project = project();
    let shims = ["--shim", "flush,thread_idx_x"];
    let workflow = pipeline(&project, &[&["github", "--shards", "3"][..], &shims].concat());
    ptxshim(&project, &[&["test", "--update"][..], &shims].concat()).passes();
    project.commit();
    project.write("it's $gpu/shims/own.toml", SHIM.replace("membar.gl", "membar.cta"));
    ptxshim(&project, &[&["test", "--update", "--report", "whole.json"][..], &shims].concat()).passes();
    project.commit();

    for part in workflow["jobs"]["test"]["strategy"]["matrix"]["part"].as_array().unwrap() {
        shell(&project, script(&workflow, "test"), &[("PART", part.as_str().unwrap())]).passes();
    }
    let review = || shell(&project, script(&workflow, "review"), &[("BASE", "HEAD^1")]);
    review().passes().prints(&["8 cells: 8 passed"]);
    assert_eq!(project.read("ptxshim-ci/review/report.json"), project.read("whole.json"));
    assert!(project.read("ptxshim-ci/summary").contains("Device scope is lost: `membar.gl`"));

    std::fs::remove_file(project.path("ptxshim-ci/reports/2.json")).unwrap();
    review().exits(1).complains(&["shard 2/3 is missing"]);
    assert!(project.read("ptxshim-ci/summary").contains("The run is incomplete"));

    shell(&project, script(&workflow, "newest"), &[]).passes();
    let summary = project.read("ptxshim-ci/summary");
    assert!(
        summary.contains("drift, tests and stale reverts") && summary.contains("llvm-22 → newest-llvm"),
        "{summary}"
    );
}

#[test]
fn buildkites_steps_fail_on_a_snapshot_that_was_not_accepted() {
    let project = project();
    let steps = pipeline(&project, &["buildkite", "--shim", "flush"])["steps"].take();
    ptxshim(&project, &["test", "--update", "--shim", "flush"]).passes();
    project.commit();
    project.write("it's $gpu/shims/own.toml", SHIM.replace("membar.gl", "membar.sys"));
    project.commit();

    // Every step runs in this one folder, so there is no artifact to fetch.
    project
        .write("ptxshim-ci/build/bin/ptxshim", format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_ptxshim")));
    let agent = "buildkite-agent() { if [ \"$1\" = annotate ]; then cat; fi; }\n";
    let step = |key: &str| steps.as_array().unwrap().iter().find(|step| step["key"] == key).unwrap();
    let run = |key: &str, part: &str| {
        let command = step(key)["command"].as_str().unwrap();
        assert!(!command.replace("$$", "").contains('$'), "Buildkite would expand a variable of {command}");
        shell(&project, &(agent.to_owned() + &command.replace("$$", "$")), &[("PART", part)])
    };
    for part in step("test")["matrix"].as_array().unwrap() {
        run("test", part.as_str().unwrap()).exits(1).prints(&["differs from its snapshot"]);
    }
    run("review", "").exits(1).prints(&["4 failed", "out of date in 4 cells", "+    membar.sys;"]);
}

#[test]
fn the_check_of_generated_files_can_fail_whether_or_not_they_are_committed() {
    let project = Project::with_llvm(&[22], &["sm_80"]).file(".gitignore", "generated\n").file("shims/own.toml", SHIM);
    let workflow: Value = serde_yaml::from_str(&project.run(&["ci", "github"]).passes().stdout).unwrap();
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
