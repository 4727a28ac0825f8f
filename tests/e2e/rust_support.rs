//! Real Rust compilers, and crates that include what `generate` wrote.

use crate::support::{Project, Run, install};
use std::path::{Path, PathBuf};
use std::process::Command;

pub const VERSIONS: [&str; 3] = ["1.85", "1.90", "1.96"];
pub const DEVICE: &str = "nvptx64-nvidia-cuda";
pub const PRELUDE: &str = "#![no_std]
#![feature(abi_ptx, abi_unadjusted, asm_experimental_arch, f16, link_llvm_intrinsics)]
#![allow(internal_features, unused_features)]
";

/// Two kernels with a barrier between two tests of one condition. One calls the barrier through a helper.
pub const BRANCH_KERNELS: &str = r#"
unsafe fn meet() { unsafe { ptxshim::sync_threads() } }
macro_rules! kernel {
    ($name:ident, $barrier:path) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "ptx-kernel" fn $name(log: *mut u32, thread: u32) {
            let is_leader = thread == 0;
            unsafe {
                if is_leader { log.write_volatile(line!()) }
                $barrier();
                if is_leader { log.write_volatile(2) }
            }
        }
    };
}
kernel!(direct, ptxshim::sync_threads);
kernel!(through_helper, meet);
"#;

pub fn bin(version: &str) -> PathBuf {
    install(&format!("rust-{version}")).join("bin")
}

/// The Cargo of a Rust version. All tests share one target folder for each version, and build in the release profile,
/// so that the dependencies are compiled once.
pub fn cargo(version: &str, folder: &Path) -> Command {
    let bin = bin(version);
    let mut command = Command::new(bin.join("cargo"));
    for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("RUST") || name.starts_with("CARGO_")) {
        if !["CARGO_HOME", "CARGO_HTTP", "CARGO_NET", "CARGO_REGISTR"].iter().any(|kept| name.starts_with(kept)) {
            command.env_remove(name);
        }
    }
    command.current_dir(folder).env("RUSTC", bin.join("rustc")).env("RUSTC_BOOTSTRAP", "1");
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("rust-{version}")));
    command
}

/// A project whose matrix has these Rust versions, and an LLVM to compare with.
pub fn project(versions: &[&str], targets: &[&str]) -> Project {
    let project = Project::with_llvm(&[23], targets);
    let toolchains = versions.iter().map(|v| format!("\n[[toolchain]]\nname = \"rust-{v}\"\nrust = \"{v}\"\n"));
    project.write("matrix.toml", project.read("matrix.toml") + &toolchains.collect::<String>());
    project
}

/// Runs `rustc` or `clippy-driver` on the project's `lib.rs`.
pub fn compiler(project: &Project, version: &str, program: &str) -> Command {
    let mut command = Command::new(bin(version).join(program));
    command.current_dir(project.path("")).env("RUSTC_BOOTSTRAP", "1").env_remove("SYSROOT");
    command.args(["lib.rs", "--crate-type=rlib", "--edition=2021"]);
    command
}

/// Compiles `code` beside a generated file, for the target that its header names. The flags in `more` come last.
pub fn compile(project: &Project, program: &str, version: &str, sm: &str, code: &str, more: &[&str]) -> Run {
    let path = format!("generated/rust/rust-{version}/{sm}.rs");
    project.write("lib.rs", format!("//! Kernels.\n{PRELUDE}include!({path:?});\n{code}"));
    let generated = project.read(&path);
    let flags = generated.lines().find(|line| line.contains("-Ctarget-cpu")).unwrap().split_whitespace();
    let target = flags.filter(|flag| flag.starts_with("-Ctarget"));
    Run::of(compiler(project, version, program).args(["--target", DEVICE, "-O"]).args(target).args(more))
}
