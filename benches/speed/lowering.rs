//! `ptxshim lower` on one module, from a few lines to libdevice.

use crate::baseline::{Baseline, Target};
use crate::stopwatch::{median, run, seconds};
use crate::workspace::{REPOSITORY, Workspace, install};
use std::process::Command;

const LLVM: u32 = 22;
const TARGET: Target = Target { flags: ["-mcpu=sm_80", "-mattr=+ptx88"], version: "8.8", sm: "sm_80" };

pub const LOWER: [&str; 6] = ["lower", "module.ll", "--toolchain=llvm-22", "--sm=80", "-o", "lowered.ptx"];

pub fn lower() {
    let (workspace, baseline) = (Workspace::new(), Baseline::new(LLVM, LLVM));
    let case =
        |name: &str| std::fs::read_to_string(format!("{REPOSITORY}/tests/cases/{name}.ll")).expect("a reproducer");
    let (plain, ordered, libdevice) = (case("fma-lost"), case("rmw-order-dropped"), libdevice(1));
    // The baseline is given the shim's definition, and `lower` only its declaration.
    run(&mut workspace.ptxshim(&["test", "--shim=shuffle_xor_u32", "--toolchain=llvm-22", "--sm=80", "--dump-ir=."]));
    let linked = workspace.read("llvm-22/sm_80/shuffle_xor_u32.ll");
    let modules = [
        ("A small kernel", &plain, &plain, 41),
        ("One that calls a shim", &declaring_shims(&linked), &linked, 41),
        ("One that needs a repair", &ordered, &ordered, 41),
        ("libdevice", &libdevice, &libdevice, 9),
    ];
    println!("| Module | Baseline, ms | `--no-validate`, ms | Ratio | `--validate ptx`, ms | `lower`, ms |");
    println!("|---|---|---|---|---|---|");
    for (name, ours, theirs, rounds) in modules {
        let round = |round: usize| {
            // A new variable makes new PTX, which ptxas has not been seen to accept.
            let variable = |name: &str| format!("\n@{name}{round} = addrspace(1) global i32 0\n");
            let lower = |name: &str, flags: &[&str]| {
                workspace.write("module.ll", &format!("{ours}{}", variable(name)));
                seconds(|| drop(run(workspace.ptxshim(&LOWER).args(flags))))
            };
            workspace.write("baseline.ll", &format!("{theirs}{}", variable("baseline")));
            let theirs = seconds(|| baseline.compile(&workspace.path("baseline.ll"), &TARGET));
            [theirs, lower("unvalidated", &["--no-validate"]), lower("ptx", &["--validate=ptx"]), lower("sass", &[])]
        };
        let times = Vec::from_iter((0..rounds).map(round));
        let [theirs, unvalidated, ptx, whole] =
            std::array::from_fn(|column| 1000.0 * median(times.iter().map(|round| round[column]).collect()));
        println!("| {name} | {theirs:.1} | {unvalidated:.1} | {:.2} | {ptx:.1} | {whole:.1} |", unvalidated / theirs);
    }
}

fn declaring_shims(module: &str) -> String {
    let declare = |item: &str| match item.split_once("define linkonce_odr ") {
        Some((before, rest)) => format!("{before}declare {})\n", rest.split(')').next().unwrap_or_default()),
        None => item.to_owned(),
    };
    module.split_inclusive("\n}\n").map(declare).collect()
}

/// The IR text of several linked copies of libdevice, each with names of its own.
pub fn libdevice(copies: usize) -> String {
    let tools = install(&format!("llvm-tools-{LLVM}")).join("bin");
    let bitcode = install("ptxas-12.9").join("nvvm/libdevice/libdevice.10.bc");
    let text = run(Command::new(tools.join("llvm-dis")).arg(bitcode).args(["-o", "-"]));
    let text = text.replace("nvptx64-nvidia-gpulibs", "nvptx64-nvidia-cuda");
    let (folder, mut link) = (tempfile::tempdir().expect("a temporary folder"), Command::new(tools.join("llvm-link")));
    for copy in 0..copies {
        let path = folder.path().join(format!("{copy}.ll"));
        std::fs::write(&path, text.replace("@__nv_", &format!("@copy{copy}_"))).expect("a new file");
        link.arg(path);
    }
    run(link.arg("-S"))
}
