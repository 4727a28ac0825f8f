//! A project whose CI pipeline is generated, and a way to run that pipeline's scripts.

use super::{Project, Run};
use serde_json::Value;

pub const SHIM: &str = "[[shim]]\nname = \"flush\"\ndoc = \"Fences.\"\neffects = [\"memory\"]\nptx = \"membar.gl;\"\nexpect = [\"membar\"]\n";

/// The path of the project's matrix, in a folder whose name needs quoting.
pub const MATRIX: &str = "it's $gpu/matrix.toml";

pub fn project() -> Project {
    let project = Project::with_llvm(&[16, 22], &["sm_70", "sm_80"]).file("it's $gpu/shims/own.toml", SHIM);
    std::fs::rename(project.path("matrix.toml"), project.path(MATRIX)).unwrap();
    project.write(".gitignore", "ptxshim-ci\n");
    project.commit();
    project
}

pub fn ptxshim(project: &Project, args: &[&str]) -> Run {
    let source: &[&str] = if args[0] == "ci" { &["--install-from", "tools/ptxshim"] } else { &[] };
    project.run(&[args, source, &["--matrix", MATRIX]].concat())
}

pub fn pipeline(project: &Project, args: &[&str]) -> Value {
    serde_yaml::from_str(&ptxshim(project, &[&["ci"], args].concat()).passes().stdout).unwrap()
}

/// Runs a script as GitHub does, with the binary under test in place of the one that the pipeline builds.
pub fn shell(project: &Project, script: &str, variables: &[(&str, &str)]) -> Run {
    let mut bash = super::shell(&project.path(""), script);
    bash.envs(variables.iter().copied());
    Run::of(bash.env("CI", "true").env("GITHUB_STEP_SUMMARY", project.path("ptxshim-ci/summary")))
}

/// The last script of a job, which does its work.
pub fn script<'a>(workflow: &'a Value, job: &str) -> &'a str {
    workflow["jobs"][job]["steps"].as_array().unwrap().iter().rev().find_map(|step| step["run"].as_str()).unwrap()
}
