//! What the test suites share: running the binary, in this repository or in a scratch project.
//!
//! A suite includes this module, and says with its constant `MAY_DOWNLOAD` whether it installs toolchains.

pub mod changed_project;
pub mod pipeline;
mod project;
mod run;
mod sampling;
pub mod stored;

pub use project::Project;
pub use run::Run;
pub use sampling::{in_turn, is_exhaustive, llvm_toolchains};

use std::path::{Path, PathBuf};
use std::process::Command;

/// A path below the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn ptxshim(folder: &Path) -> Command {
    command(env!("CARGO_BIN_EXE_ptxshim"), folder)
}

/// A bash script that stops at the first failure, with the binary under test on its `PATH`.
pub fn shell(folder: &Path, script: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_ptxshim")).parent().unwrap();
    let mut bash = command("bash", folder);
    bash.args(["-eo", "pipefail", "-c", script]);
    bash.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
    bash
}

/// Prepares a program that is ptxshim or starts it, with the environment that the suite allows.
fn command(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_remove("CI").env("NO_COLOR", "1");
    // Each run of nvdisasm takes longer than all the rest of a small module. A test of machine code says `--validate sass`.
    command.env("PTXSHIM_VALIDATE", "ptx");
    if !crate::MAY_DOWNLOAD {
        // The suite sees none of this machine's toolchains, and a download fails, since the channel is a missing folder.
        let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("offline-home");
        command.env("PTXSHIM_CHANNEL", home.join("no-channel")).env("PTXSHIM_HOME", home);
    }
    command
}

/// Runs ptxshim in the repository, with the repository's matrix.
pub fn run(args: &[&str]) -> Run {
    Run::of(ptxshim(&repository("")).args(args))
}

/// Lowers `tests/cases/NAME.ll`.
pub fn lower_case(name: &str, toolchain: &str, sm: &str) -> Run {
    run(&["lower", &format!("tests/cases/{name}.ll"), "--toolchain", toolchain, "--sm", sm])
}

/// Lowers a module that is given as text.
pub fn lower_text(ir: &str, toolchain: &str, sm: &str) -> Run {
    Project::empty().file("module.ll", ir).run(&["lower", "module.ll", "--toolchain", toolchain, "--sm", sm])
}

/// Installs a tool such as `clang-15`, and returns its prefix.
pub fn install(tool: &str) -> PathBuf {
    let installed = Project::empty().run(&["toolchain", "install", tool, "--format", "json"]).passes().json();
    installed[0]["path"].as_str().unwrap().into()
}
