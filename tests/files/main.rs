//! Each `.ll` file below this folder is a test, whose comments say what to run and what to expect.
//!
//! docs/development.md has the directives. `cargo test --test files -- repairs/atomic` runs some of the files.

mod script;
#[path = "../support/mod.rs"]
pub mod support;

use itertools::Itertools;
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use support::{Run, repository};

const MAY_DOWNLOAD: bool = false;

/// Folders of this name hold what tests read, such as libraries to link.
const INPUTS: &str = "inputs";

fn main() -> ExitCode {
    let root = repository("");
    let trial = |path: PathBuf| {
        let name = path.strip_prefix(&root).unwrap().display().to_string();
        Trial::test(name.clone(), move || run_file(&name))
    };
    let files = test_files(&repository("tests/files"));
    assert!(!files.is_empty(), "there are no file tests");
    let trials = files.into_iter().sorted().map(trial).chain([script::self_test()]).collect();
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn test_files(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(_) if path.ends_with(INPUTS) => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| test_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|extension| extension == "ll").then(|| path.to_owned())),
    }
}

/// Runs one file test. `name` is its path from the repository's root, where the commands run.
fn run_file(name: &str) -> Result<(), Failed> {
    let steps = script::parse(&std::fs::read_to_string(repository(name))?).map_err(|why| format!("{name}:{why}"))?;
    for step in steps {
        let command = step.command.replace("%s", name);
        let run = Run::of(&mut support::shell(&repository(""), &command));
        step.check(run.status, &run.stdout, &run.stderr).map_err(|why| {
            format!("{name}:{why}\n$ {command}\n--- standard output\n{}--- standard error\n{}", run.stdout, run.stderr)
        })?;
    }
    Ok(())
}
