//! What including the whole C++ header adds to a compile.

use crate::stopwatch::{median, run, seconds};
use crate::workspace::{Workspace, install};
use std::process::Command;

const ROUNDS: usize = 11;
const FUNCTION: &str = "__attribute__((device)) void f(unsigned* out) { *out = 1; }\n";

pub fn header() {
    let workspace = Workspace::new();
    run(&mut workspace.ptxshim(&["generate", "--language=cuda"]));
    workspace.write("without.cu", FUNCTION);
    workspace.write("with.cu", &format!("#include <ptxshim.cuh>\n{FUNCTION}"));
    println!("| Compiler | To PTX, seconds | The header adds | To an object, seconds | The header adds |");
    println!("|---|---|---|---|---|");
    // For an object, clang runs CUDA's ptxas and fatbinary.
    let path = format!("{}/bin:{}", install("nvcc-12.9").display(), std::env::var("PATH").expect("a path"));
    for compiler in ["clang-18", "clang-22", "nvcc-12.0", "nvcc-12.9"] {
        let prefix = install(compiler);
        let (program, common, steps) = match compiler.starts_with("clang") {
            true => ("clang", "--cuda-gpu-arch=sm_80 -nocudainc -nocudalib -O3", ["--cuda-device-only -S", "-c"]),
            false => ("nvcc", "-arch=sm_80", ["--ptx", "-c"]),
        };
        let (own_flag, own) = if program == "clang" { ("--cuda-path", "cuda") } else { ("--compiler-bindir", "g++") };
        let compile = |step: &str, file: &str| {
            let mut command = Command::new(prefix.join("bin").join(program));
            command.current_dir(workspace.path("")).env("PATH", &path);
            command.arg(format!("{own_flag}={}", prefix.join("ptxshim").join(own).display()));
            command.args(common.split(' ')).args(step.split(' ')).args(["-std=c++17", "-Igenerated/cuda", file]);
            seconds(|| drop(run(&mut command)))
        };
        let columns = steps.map(|step| {
            let (without, added): (Vec<f64>, Vec<f64>) = (0..ROUNDS)
                .map(|_| (compile(step, "without.cu"), compile(step, "with.cu")))
                .map(|(without, with)| (without, with - without))
                .unzip();
            format!("{:.2} | {:.2}", median(without), median(added))
        });
        println!("| {compiler} | {} |", columns.join(" | "));
    }
}
