//! `cargo install`, from the packaged crate and from a git URL, and then a new user's first commands.

pub mod support;

use std::path::Path;
use std::process::Command;
use support::{Project, Run, repository};

const MAY_DOWNLOAD: bool = true;

/// The repository's own target folder, which is shared so that the dependencies are not built again.
fn target_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

fn cargo(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(folder).args(args).arg("--locked").arg("--target-dir").arg(target_folder());
    command
}

/// Runs a new user's first commands with the installed binary, whose source is gone by then.
fn first_commands(root: &Project) {
    let (program, project) = (root.path("bin/ptxshim"), Project::empty());
    let run = |args: &[&str]| Run::of(Command::new(&program).current_dir(project.path("")).args(args)).passes();
    run(&["init"]);
    run(&["generate"]);
    // The project's own shim, a built-in shim and a built-in revert each need other embedded files.
    run(&["test", "--toolchain=llvm-16", "--sm=90", "--shim=back_off,atomic_cas_u16"]).prints(&["2 cells: 2 passed"]);
    run(&["test", "--toolchain=llvm-16", "--sm=90", "--revert=rounding-mode-lost"]).prints(&["is needed"]);
    project.write("kernel.ll", include_str!("cases/shim-cas16.ll"));
    run(&["lower", "kernel.ll", "--toolchain=llvm-16", "--sm=70"]).has(1, "atom.global.cas.b16");
}

/// Runs `cargo install`, deletes the source, and returns the folder that holds the installed binary.
fn install(source: Project, from: &[&str], codegen_units: u32) -> Project {
    let (root, mut command) = (Project::empty(), cargo(&source.path(""), &["install", "--debug"]));
    // Cargo would take the two copies for one build, unless a setting differs. Debug information would only cost time.
    for setting in [&format!("codegen-units={codegen_units}"), "debug=false", "incremental=false"] {
        command.arg(format!("--config=profile.dev.package.ptxshim.{setting}"));
    }
    Run::of(command.args(from).arg("--root").arg(root.path(""))).passes();
    root
}

#[test]
fn from_the_packaged_crate_and_from_a_git_url() {
    let (name, unpacked) = (format!("ptxshim-{}", env!("CARGO_PKG_VERSION")), Project::empty());
    Run::of(&mut cargo(&repository(""), &["package", "--no-verify", "--allow-dirty"])).passes();
    let archive = target_folder().join(format!("package/{name}.crate"));
    Run::of(Command::new("tar").arg("-mxzf").arg(archive).current_dir(unpacked.path(""))).passes();
    let packaged = install(unpacked, &["--path", &name], 14);

    let clone = Project::empty();
    clone.git(&["clone", repository("").to_str().unwrap(), "."]);
    let url = format!("file://{}", clone.path("").display());
    // Much of a build uses one core, so the first copy runs meanwhile.
    std::thread::scope(|scope| {
        scope.spawn(|| first_commands(&packaged));
        first_commands(&install(clone, &["--git", &url], 15));
    });
}
