//! The files that a release wrote, in `tests/formats`.

use super::{Project, Run, repository};
use std::process::Command;

pub fn stored(format: u32) -> Project {
    let project = Project::empty();
    Run::of(Command::new("cp").arg("-R").arg(repository(&format!("tests/formats/{format}/."))).arg(project.path("")))
        .passes();
    project
}

/// Runs the stored bundle with every GPU hidden. `run` reads a bundle before it looks for a GPU.
pub fn run_bundle(project: &Project) -> Run {
    Run::of(project.command(&["run", "--bundle=bundle"]).env("CUDA_VISIBLE_DEVICES", "")).exits(2)
}
