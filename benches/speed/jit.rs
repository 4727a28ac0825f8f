//! Triton with ptxshim as its back end, against Triton alone. jit.py has the kernels, and takes the times.

use crate::stopwatch::run;
use crate::workspace::{PTXSHIM, REPOSITORY, VENV, Workspace, front_end_script};
use std::process::Command;

pub fn jit() {
    let workspace = Workspace::new();
    run(front_end_script("venv.sh").arg(VENV));
    let mut python = Command::new(format!("{VENV}/bin/python"));
    python.arg("-B").arg(format!("{REPOSITORY}/benches/speed/jit.py")).arg(PTXSHIM);
    python.env("PYTHONPATH", format!("{REPOSITORY}/python")).env("PTXSHIM_HOME", workspace.path("home"));
    // Outside a project, the hook takes the built-in matrix and its newest LLVM.
    print!("{}", run(python.current_dir("/")));
}
