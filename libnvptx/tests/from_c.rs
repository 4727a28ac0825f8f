//! C programs that call the library through its header, on rustc's own LLVM.

mod support;

use std::path::Path;
use std::process::Command;
use support::{installation, run, source};

/// Builds a C file against the library in `folder`. The command runs it with none of this machine's toolchains.
fn program(folder: &Path, file: &Path) -> Command {
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Wextra", "-Werror", "-pthread", "-o", "program", "-I"]).arg(source("include")).arg(file);
    run(cc.args(["-L.", "-lnvptx"]).current_dir(folder));
    let mut program = Command::new(folder.join("program"));
    program.current_dir(folder).env("LD_LIBRARY_PATH", folder).env("PTXSHIM_HOME", folder.join("home"));
    program.env("PTXSHIM_TOOLCHAIN", "local").env_remove("PTXSHIM_WORKER");
    program
}

#[test]
fn a_c_program_compiles_from_eight_threads_and_keeps_its_process_to_itself() {
    let folder = installation();
    assert_eq!(run(&mut program(folder.path(), &source("tests/caller.c"))), ["done\n", ""]);
}

#[test]
fn the_manuals_example_prints_ptx_or_says_what_is_missing() {
    let (folder, manual) = (installation(), std::fs::read_to_string(source("../docs/library.md")).unwrap());
    let (example, moved) = (folder.path().join("example.c"), folder.path().join("elsewhere"));
    std::fs::write(&example, manual.split("```c\n").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    let mut example = program(folder.path(), &example);
    let complains = |example: &mut Command, phrase: &str| {
        let output = example.output().unwrap();
        assert!(
            output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains(phrase),
            "{output:?}"
        );
    };
    std::fs::rename(folder.path().join("ptxshim"), &moved).unwrap();
    complains(&mut example, "name it in PTXSHIM_WORKER");
    assert!(run(example.env("PTXSHIM_WORKER", &moved))[0].contains(".target sm_90a"));
    complains(example.env("PTXSHIM_TOOLCHAIN", "llvm-2"), "in PTXSHIM_TOOLCHAIN");
}
