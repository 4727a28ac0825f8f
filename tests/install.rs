//! `cargo install`, from the packaged crate and from a git URL, and then a new user's first commands.

pub mod support;

use std::path::{Path, PathBuf};
use std::process::Command;
use support::{Project, Run, repository};

const MAY_DOWNLOAD: bool = true;

/// The repository's own, so that the dependencies are not built again.
fn target_folder() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

fn cargo(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(folder).args(args).arg("--locked").arg("--target-dir").arg(target_folder());
    command
}

/// The source is gone by the time that it runs.
fn first_commands(program: PathBuf) {
    let project = Project::empty();
    let run = |args: &[&str]| Run::of(Command::new(&program).current_dir(project.path("")).args(args)).passes();
    run(&["init"]);
    run(&["generate"]);
    run(&["test", "--toolchain=llvm-16", "--sm=90"]).prints(&["0 failed, 0 skipped"]);
    project.write("kernel.ll", include_str!("cases/shim-cas16.ll"));
    run(&["lower", "kernel.ll", "--toolchain=llvm-16", "--sm=70"]).has(1, "atom.global.cas.b16");
}

/// Cargo would take the two copies and the repository for one build, unless a setting such as `units` differs.
fn install(source: Project, from: &[&str], units: u32) {
    let (root, apart) = (Project::empty(), format!("--config=profile.dev.package.ptxshim.codegen-units={units}"));
    Run::of(cargo(&source.path(""), &["install", "--debug", &apart]).args(from).arg("--root").arg(root.path("")))
        .passes();
    drop(source);
    first_commands(root.path("bin/ptxshim"));
}

#[test]
fn from_the_packaged_crate_and_from_a_git_url() {
    let (name, unpacked) = (format!("ptxshim-{}", env!("CARGO_PKG_VERSION")), Project::empty());
    Run::of(&mut cargo(&repository(""), &["package", "--no-verify", "--allow-dirty"])).passes();
    let archive = target_folder().join(format!("package/{name}.crate"));
    Run::of(Command::new("tar").arg("-mxzf").arg(archive).current_dir(unpacked.path(""))).passes();
    install(unpacked, &["--path", &name], 14);

    let clone = Project::empty();
    clone.git(&["clone", repository("").to_str().unwrap(), "."]);
    let url = format!("file://{}", clone.path("").display());
    install(clone, &["--git", &url], 15);
}
