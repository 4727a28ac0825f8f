//! `generate`, and how time and memory grow with ten times the input.

use crate::lowering::{LOWER, libdevice};
use crate::stopwatch::{Cost, cost, median, run, seconds};
use crate::workspace::Workspace;

const FACTOR: usize = 10;

pub fn generate() {
    let workspace = Workspace::new();
    let generate = || seconds(|| drop(run(&mut workspace.ptxshim(&["generate"]))));
    let after_removing = |folders: &[&str]| {
        let round = |_| {
            folders.iter().for_each(|folder| workspace.remove(folder));
            generate()
        };
        median((0..5).map(round).collect())
    };
    println!("| Run | Seconds |\n|---|---|");
    println!(
        "| With an empty cache, so that rustc's LLVM is measured | {:.2} |",
        after_removing(&["generated", "home/cache"])
    );
    println!("| Into an empty folder | {:.2} |", after_removing(&["generated"]));
    println!("| Nothing changed | {:.2} |", after_removing(&[]));
}

pub fn scale() {
    let workspace = Workspace::new();
    // The copies have no snapshots.
    workspace.remove("tests");
    let measure = |copies: usize| {
        copy_shims(&workspace, copies);
        workspace.write("module.ll", &libdevice(copies));
        workspace.write("kernels.ll", &kernels_to_repair(500 * copies));
        workspace.remove("generated");
        let repair = ["lower", "kernels.ll", "--toolchain=llvm-16", "--sm=80", "-o", "lowered.ptx"];
        let test = ["test", "--no-cache", "--toolchain=llvm-16,llvm-22"];
        [&["generate"], &test[..], &LOWER, &repair].map(|args| cost(&mut workspace.ptxshim(args)))
    };
    run(&mut workspace.ptxshim(&["generate"]));
    let (small, large) = (measure(1), measure(FACTOR));
    println!(
        "| Run | Seconds | With {FACTOR} times the input | MiB | With {FACTOR} times the input |\n|---|---|---|---|---|"
    );
    let names = [
        "`generate`",
        "Cold `test` on two toolchains",
        "`lower` on libdevice",
        "`lower` on 500 kernels that need repairs",
    ];
    for (name, (small, large)) in names.iter().zip(small.iter().zip(&large)) {
        let growth = |of: fn(&Cost) -> f64| format!("{:.1}×", of(large) / of(small));
        let (time, memory) = (growth(|cost| cost.seconds), growth(|cost| cost.mebibytes));
        println!("| {name} | {:.2} | {time} | {:.0} | {memory} |", small.seconds, small.mebibytes);
    }
}

fn kernels_to_repair(count: usize) -> String {
    let kernel = |number: usize| {
        format!(
            "define void @kernel{number}(ptr %flag, ptr %out, float %x) {{
              %old = atomicrmw add ptr %flag, i32 {number} acq_rel
              %y = sitofp i32 %old to float
              %least = call float @llvm.minimum.f32(float %x, float %y)
              store float %least, ptr %out
              ret void
            }}
            !nvvm.annotations = !{{!{number}}}
            !{number} = !{{ptr @kernel{number}, !\"kernel\", i32 1}}\n"
        )
    };
    "declare float @llvm.minimum.f32(float, float)\n".to_owned() + &(0..count).map(kernel).collect::<String>()
}

/// Adds renamed copies of each shim file, until there are `copies` of each.
fn copy_shims(workspace: &Workspace, copies: usize) {
    let listed = std::fs::read_dir(workspace.path("shims")).expect("the folder was copied").flatten();
    let names: Vec<String> = listed.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    for name in names.iter().filter(|name| name.ends_with(".toml")) {
        let text = workspace.read(&format!("shims/{name}"));
        for copy in 1..copies {
            let renamed = text.replace("[[shim]]\nname = \"", &format!("[[shim]]\nname = \"copy{copy}_"));
            workspace.write(&format!("shims/copy{copy}-{name}"), &renamed);
        }
    }
}
