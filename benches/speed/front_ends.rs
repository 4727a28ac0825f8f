//! What `lower` makes of real front ends' modules, against those front ends' own PTX.

use crate::stopwatch::run;
use crate::workspace::{VENV, Workspace, front_end_script, install};
use std::process::Command;

pub fn front_ends() {
    let workspace = Workspace::new();
    run(front_end_script("build.sh").arg(workspace.path("")).arg(VENV));

    let files = std::fs::read_dir(workspace.path("")).expect("a folder").map(|file| file.expect("a file").file_name());
    let mut modules = Vec::from_iter(files.filter_map(|file| file.into_string().ok()));
    modules.retain(|file| file.ends_with(".ll") || file.ends_with(".bc"));
    modules.retain(|file| workspace.path(file).with_extension("ptx").exists());
    modules.sort();
    println!(
        "| Module | Toolchain | Its own fences | Ours | Its own SASS | Ours | Ratio |\n|---|---|---|---|---|---|---|"
    );
    for module in &modules {
        let name = &module[..module.len() - ".ll".len()];
        let [toolchain, options, theirs] =
            ["toolchain", "options", "ptx"].map(|extension| workspace.read(&format!("{name}.{extension}")));
        let toolchain = toolchain.trim();
        let mut lower = workspace.ptxshim(&["lower", module, "--sm=80", "--toolchain", toolchain]);
        let ours = run(lower.args(options.split_whitespace()));
        let [their_fences, our_fences] =
            [&theirs, &ours].map(|ptx| ptx.matches("fence.").count() + ptx.matches("membar.").count());
        let [theirs, ours] = [&theirs, &ours].map(|ptx| instructions(&workspace, ptx));
        let ratio = ours as f64 / theirs as f64;
        println!("| {name} | {toolchain} | {their_fences} | {our_fences} | {theirs} | {ours} | {ratio:.2} |");
    }
}

/// Counts the SASS instructions of the PTX, leaving out the `NOP`s that pad a kernel.
fn instructions(workspace: &Workspace, ptx: &str) -> usize {
    workspace.write("counted.ptx", ptx);
    let (source, cubin) = (workspace.path("counted.ptx"), workspace.path("counted.cubin"));
    run(Command::new(install("ptxas-12.9").join("bin/ptxas")).arg("-arch=sm_80").arg(source).arg("-o").arg(&cubin));
    let listing = run(Command::new(install("nvdisasm-12.9").join("bin/nvdisasm")).arg("--print-code").arg(cubin));
    ptxshim::opcodes_by_kernel(&listing).values().map(Vec::len).sum()
}
