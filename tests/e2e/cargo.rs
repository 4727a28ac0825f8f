//! Real Cargo, with ptxshim as its `rustc-wrapper`.

use crate::rust_support::{VERSIONS, cargo};
use crate::support::{Project, Run, repository, shell};
use std::path::Path;
use std::process::Command;

const NEWEST: &str = "1.96";
const FILES: [&str; 5] = [".cargo/config.toml", "Cargo.toml", "src/lib.rs", "block/Cargo.toml", "block/src/lib.rs"];

/// A copy of tests/cargo, whose barrier and atomic are in a dependency.
fn with_dependency() -> Project {
    let read = |file: &str| std::fs::read(repository("tests/cargo").join(file)).unwrap();
    FILES.into_iter().fold(Project::empty(), |project, file| project.file(file, read(file)))
}

/// Runs a script in which `cargo` is that of a Rust version, and `ptxshim` is the binary under test.
fn script(version: &str, folder: &Path, text: &str) -> Command {
    let cargo = cargo(version, folder);
    let mut script = shell(folder, &format!("cargo() {{ \"$TESTED_CARGO\" \"$@\"; }}\n{text}"));
    for (name, value) in cargo.get_envs() {
        match value {
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }
    script.env("TESTED_CARGO", cargo.get_program());
    script
}

/// Builds tests/cargo in a target folder of its own, and prints the PTX.
fn build(project: &Project, version: &str, profile: &str, variables: &[(&str, &str)]) -> Run {
    let folder = if profile == "dev" { "debug" } else { profile };
    let text = format!("cargo build --profile {profile}\ntee kernels.ptx < target/nvptx64*/{folder}/kernels.ptx");
    let mut script = script(version, &project.path(""), &text);
    script.env_remove("CARGO_TARGET_DIR").env("RUSTFLAGS", "-Ctarget-cpu=sm_80 -Ctarget-feature=+ptx78");
    Run::of(script.envs(variables.iter().copied()))
}

/// Launches both kernels. The machine reports a barrier that threads reach in two places.
fn launch(project: &Project) {
    let run = |arguments: &str| {
        let line = format!("launch kernels.ptx --grid 1 --block 64 {arguments}");
        project.run(&Vec::from_iter(line.split(' '))).passes();
    };
    run("--kernel weigh u32[64]:0.. u32[1] total=u32[1] u32:3 --expect total=u32:6048");
    run("--kernel number u32[64] --expect arg0=u32[64]:0..");
}

#[test]
fn a_crate_with_a_dependency_is_lowered_on_each_version() {
    for version in VERSIONS {
        let project = with_dependency();
        let built = build(&project, version, "release", &[]).passes().prints(&[".version 7.8", ".target sm_80"]);
        built.has(1, "atom.acq_rel.sys").has(1, "bar.sync").has(0, "publish");
        launch(&project);
    }
}

#[test]
fn every_profile_is_lowered() {
    let project = with_dependency();
    build(&project, NEWEST, "dev", &[]).passes().has(1, "atom.acq_rel.sys").prints(&["sm_80, debug"]);
    launch(&project);
    let small = [("CARGO_PROFILE_RELEASE_LTO", "fat"), ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "s")];
    build(&project, "1.90", "release", &small).passes().has(1, "atom.acq_rel.sys").has(1, "bar.sync");
    launch(&project);
}

#[test]
fn nothing_stale_is_linked() {
    let project = with_dependency();
    let plain = "RUSTC_WRAPPER= cargo build --release --package block";
    let flags = "-Ctarget-cpu=sm_80 -Ctarget-feature=+ptx78";
    Run::of(script(NEWEST, &project.path(""), plain).env_remove("CARGO_TARGET_DIR").env("RUSTFLAGS", flags)).passes();
    build(&project, NEWEST, "release", &[]).passes().complains(&["Compiling block"]);
    assert!(!build(&project, NEWEST, "release", &[]).passes().stderr.contains("Compiling"));

    let matrix = Project::with_llvm(&[22], &["sm_80"]).read("matrix.toml");
    project.write("matrix.toml", &matrix);
    let chosen = [("PTXSHIM_TOOLCHAIN", "llvm-22")];
    build(&project, NEWEST, "release", &chosen).passes().complains(&["Compiling kernels"]).prints(&[".version 7.8"]);
    project.write("matrix.toml", format!("ptx = \"7.5\"\n{matrix}"));
    build(&project, NEWEST, "release", &chosen).passes().prints(&[".version 7.5"]);
}

#[test]
fn a_build_that_would_not_be_right_is_refused() {
    let project = with_dependency();
    let fails = |text: &str, cause: &str| {
        Run::of(script(NEWEST, &project.path(""), text).env_remove("CARGO_TARGET_DIR")).exits(101).complains(&[cause]);
    };
    fails("cargo rustc --release -- --emit asm", "build the crate as a `cdylib`");
    fails("RUSTC_WRAPPER= RUSTFLAGS=-Clinker=ptxshim cargo build --release", "set `rustc-wrapper = \"ptxshim\"`");
    let call = "unsafe extern \"C\" { safe fn absent(); } absent(); block::publish(";
    project.write("src/lib.rs", project.read("src/lib.rs").replace("block::publish(", call));
    fails("cargo build --release", "`absent` is called but defined nowhere");
}

/// rustc puts its own `llc` first on its linker's `PATH`, so a script stands between the two.
#[test]
fn rustcs_own_linker_can_run_our_llc() {
    let linker = "#!/bin/sh
        PATH=$PWD:$PATH exec \"$(\"$RUSTC\" --print target-libdir)/../bin/self-contained/llvm-bitcode-linker\" \"$@\"";
    let project = with_dependency().file("linker", linker);
    let links = "chmod +x linker; ln -s \"$(command -v ptxshim)\" llc";
    Run::of(&mut shell(&project.path(""), links)).passes();
    let flags = "-Ctarget-cpu=sm_80 -Ctarget-feature=+ptx78 -Zunstable-options -Clinker-flavor=llbc -Clinker=./linker";
    let variables = [("RUSTC_WRAPPER", ""), ("RUSTFLAGS", flags), ("PTXSHIM_TOOLCHAIN", "llvm-22")];
    build(&project, NEWEST, "release", &variables).passes().prints(&[".version 7.8", "atom.acq_rel.sys"]);
}

#[test]
fn the_example_builds_and_runs() {
    let text = "cargo build --release --locked
        ptx=$CARGO_TARGET_DIR/nvptx64-nvidia-cuda/release/rust_kernel.ptx
        ptxshim launch \"$ptx\" --grid 2 --block 64 '{u32[100]:0..,u32:100,total=u32[1]}' --expect total=u32:4950
        cat \"$ptx\"";
    Run::of(&mut script(NEWEST, &repository("examples/rust-kernel"), text)).passes().has(1, "redux.sync.add");
}

/// The files are the blocks that start with a path in a comment.
#[test]
fn the_rust_page_can_be_followed() {
    let page = std::fs::read_to_string(repository("docs/rust.md")).unwrap();
    let blocks = Vec::from_iter(page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1));
    let block = |start: &str| *blocks.iter().find(|block| block.starts_with(start)).unwrap();
    let project = Project::empty();
    for comment in ["# .cargo/config.toml", "# Cargo.toml", "// build.rs", "// src/lib.rs"] {
        let text = block(comment).replace("\"../ptxshim\"", &format!("{:?}", repository("")));
        project.write(comment.split_once(' ').unwrap().1, text);
    }
    // The example's lock and the shared target folder save compiling the build script's dependencies again.
    project.write("Cargo.lock", std::fs::read(repository("examples/rust-kernel/Cargo.lock")).unwrap());
    let text = ["ln -s \"$CARGO_TARGET_DIR\" target\n", block("cargo build"), block("ptxshim lower")].concat();
    Run::of(&mut script(NEWEST, &project.path(""), &text)).passes();
    assert!(project.read("kernels.ptx").contains(".entry count("));
}
