//! Julia, which has an LLVM and signal handlers of its own, calls the library as GPUCompiler does.

mod support;

use std::path::Path;
use std::process::Command;
use support::{installation, run, source};

#[test]
fn julia_compiles_its_own_bitcode_and_keeps_its_signals() {
    let folder = installation();
    let mut install = Command::new(folder.path().join("ptxshim"));
    let [installed, _] =
        run(install.current_dir(&folder).args(["toolchain", "install", "julia-1.10", "--format=json"]));
    let prefix = installed.split('"').map(Path::new).find(|path| path.join("bin/julia").is_file()).unwrap();

    let mut julia = Command::new(prefix.join("bin/julia"));
    julia.args(["--startup-file=no", "--threads=4", "-O0"]).arg(source("tests/caller.jl"));
    julia.arg(folder.path().join("libnvptx.so")).current_dir(&folder).env_remove("LD_LIBRARY_PATH");
    // LLVM 22 is what CUDA.jl's own library has.
    assert_eq!(run(julia.env("PTXSHIM_TOOLCHAIN", "llvm-22").env("PTXSHIM_VALIDATE", "ptx")), ["done\n", ""]);
}
