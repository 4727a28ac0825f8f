//! An installation of the library and its worker, as `cargo test --workspace` has built them.

use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// A folder with `libnvptx.so` and `ptxshim` side by side.
pub fn installation() -> TempDir {
    let (folder, test) = (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap(), std::env::current_exe().unwrap());
    for built in ["libnvptx.so", "../ptxshim"].map(|name| test.with_file_name(name)) {
        let linked = std::fs::hard_link(&built, folder.path().join(built.file_name().unwrap()));
        linked.unwrap_or_else(|cause| panic!("{}: {cause}; run `cargo test --workspace`", built.display()));
    }
    folder
}

/// A path below this crate's folder.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Runs a program that must succeed, and returns its standard output and standard error.
pub fn run(command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap();
    let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, printed.concat());
    printed
}
