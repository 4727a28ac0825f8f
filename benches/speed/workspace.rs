//! A copy of this repository's project, with the installed tools and a cache of its own.

use crate::stopwatch::run;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const PTXSHIM: &str = env!("CARGO_BIN_EXE_ptxshim");
/// The folder of the Python environment that has the front ends' packages.
pub const VENV: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/venv");

/// The command for a script in tests/front-ends, with this ptxshim on its path.
pub fn front_end_script(name: &str) -> Command {
    let (folder, others) = (Path::new(PTXSHIM).with_file_name(""), std::env::var("PATH").expect("a path"));
    let mut script = Command::new(format!("{REPOSITORY}/tests/front-ends/{name}"));
    script.env("PATH", format!("{}:{others}", folder.display()));
    script
}

/// Installs a tool such as `llvm-tools-22`, and returns its prefix.
pub fn install(tool: &str) -> PathBuf {
    let mut command = Command::new(PTXSHIM);
    let printed = run(command.current_dir(REPOSITORY).args(["toolchain", "install", tool, "--format=json"]));
    json(&printed)[0]["path"].as_str().expect("an installed tool has a path").into()
}

pub fn json(printed: &str) -> serde_json::Value {
    serde_json::from_str(printed).expect("ptxshim prints JSON")
}

pub struct Workspace(tempfile::TempDir);

impl Workspace {
    pub fn new() -> Self {
        run(Command::new(PTXSHIM).current_dir(REPOSITORY).args(["toolchain", "install"]));
        let workspace = Self(tempfile::tempdir().expect("a temporary folder"));
        let parts = ["matrix.toml", "ptxshim.lock", "shims", "tests"].map(|part| Path::new(REPOSITORY).join(part));
        run(Command::new("cp").arg("-R").args(parts).arg(workspace.0.path()));
        let tools = install("ptxas-12.9").with_file_name("");
        fs::create_dir(workspace.path("home")).expect("a new folder");
        std::os::unix::fs::symlink(tools, workspace.path("home/tools")).expect("a new link");
        // The lock does not pin nvdisasm, so this home's cache must learn which one is installed.
        let mut command = Command::new(PTXSHIM);
        command.current_dir(workspace.0.path()).env("PTXSHIM_HOME", workspace.path("home"));
        run(command.args(["toolchain", "install", "nvdisasm-12.9"]));
        workspace
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).expect("the file is there")
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.path(path), text).expect("the folder is writable");
    }

    pub fn remove(&self, folder: &str) {
        let _ = fs::remove_dir_all(self.path(folder));
    }

    pub fn ptxshim(&self, args: &[&str]) -> Command {
        let mut command = Command::new(PTXSHIM);
        command.current_dir(self.0.path()).env("PTXSHIM_HOME", self.path("home")).arg("--offline").args(args);
        command
    }
}
