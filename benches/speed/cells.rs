//! `ptxshim test`: cold, with nothing changed, and after one shim is edited.

use crate::baseline::{Baseline, Target};
use crate::stopwatch::{cost, run, seconds};
use crate::workspace::{Workspace, json};
use itertools::Itertools;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

/// The toolchains whose `opt` and `llc` are packaged, each with the major versions of its front end and back end.
const TOOLCHAINS: [(&str, u32, u32); 10] = [
    ("llvm-15", 15, 15),
    ("llvm-16", 16, 16),
    ("llvm-17", 17, 17),
    ("llvm-18", 18, 18),
    ("llvm-19", 19, 19),
    ("llvm-20", 20, 20),
    ("llvm-21", 21, 21),
    ("llvm-22", 22, 22),
    ("llvm-15-on-22", 15, 22),
    ("llvm-16-on-22", 16, 22),
];

/// The baseline would take more than an hour for all the cells, so it gets one in this many, drawn at random.
const SAMPLING: usize = 120;

pub fn test() {
    let workspace = Workspace::new();
    let toolchains = format!("--toolchain={}", TOOLCHAINS.map(|(name, ..)| name).join(","));
    let test = |args: &[&str]| run(workspace.ptxshim(&["test", &toolchains]).args(args));
    test(&["--dump-ir=cells"]);
    let baselines = TOOLCHAINS.map(|(name, front, backend)| (name, Baseline::new(front, backend)));
    let modules_of = |name: &str| entries(&workspace.path("cells").join(name)).flat_map(|target| entries(&target));
    let mut cells: Vec<(&Baseline, PathBuf)> =
        baselines.iter().flat_map(|(name, baseline)| modules_of(name).map(move |module| (baseline, module))).collect();
    fastrand::Rng::with_seed(0).shuffle(&mut cells);

    // A machine's speed drifts, so half of the baseline runs before ptxshim, and half after it.
    let sample = &cells[..cells.len() / SAMPLING];
    let time_baseline = |part: &[(&Baseline, PathBuf)]| {
        seconds(|| part.par_iter().with_max_len(1).for_each(|(baseline, module)| compile(baseline, module)))
    };
    let (first_half, second_half) = sample.split_at(sample.len() / 2);
    let before = time_baseline(first_half);
    workspace.remove("home/cache");
    let cold = seconds(|| assert_eq!(json(&test(&["--format=json"]))["skipped"], 0));
    let baseline = before + time_baseline(second_half);
    let baseline_rate = sample.len() as f64 / baseline;
    println!("| Run | Cells | Seconds | Cells a second | Against the baseline |\n|---|---|---|---|---|");
    let row = |name: &str, cells: usize, time: f64| {
        let rate = cells as f64 / time;
        println!("| {name} | {cells} | {time:.2} | {rate:.0} | {:.1}× |", rate / baseline_rate);
    };
    row("Baseline", sample.len(), baseline);

    // Refusals, hostile callers and proofs take time, and are not counted as cells: the baseline has none.
    row("Cold, all told", cells.len(), cold);
    println!("| `--prove-all` adds | | {:.2} | | |", seconds(|| drop(test(&["--prove-all"]))));
    let unchanged = seconds(|| drop(test(&[])));
    row("Nothing changed", cells.len(), unchanged);
    let shims = workspace.read("shims/cluster.toml");
    workspace.write("shims/cluster.toml", &shims.replacen("doc = \"\"\"\n", "doc = \"\"\"\nEdited. ", 1));
    row("One shim edited", cells.len(), seconds(|| drop(test(&[]))));
    println!("\nWith nothing changed it is {:.0} times as fast as cold.", cold / unchanged);
}

pub fn whole_matrix() {
    let workspace = Workspace::new();
    let matrix: toml::Table = workspace.read("matrix.toml").parse().expect("the matrix is TOML");
    let toolchains = matrix["toolchain"].as_array().expect("a list");
    println!("| Run | Seconds | MiB |\n|---|---|---|");
    let row = |name: &str, args: &[&str]| {
        let cost = cost(workspace.ptxshim(&["test"]).args(args));
        println!("| {name} | {:.1} | {:.0} |", cost.seconds, cost.mebibytes);
    };
    for host in ["llvm", "julia", "rust", "clang", "nvcc"] {
        let own = toolchains.iter().filter(|it| it.get(host).is_some()).filter_map(|it| it["name"].as_str());
        row(
            &format!("Cold, {} `{host}` toolchains", own.clone().count()),
            &["--toolchain", &own.format(",").to_string()],
        );
    }
    row("Nothing changed", &[]);
}

fn entries(folder: &Path) -> std::vec::IntoIter<PathBuf> {
    let listed = std::fs::read_dir(folder).expect("the folder was written").flatten();
    let mut paths: Vec<PathBuf> = listed.map(|entry| entry.path()).collect();
    paths.sort();
    paths.into_iter()
}

/// Reads the flags and the PTX header from the comments at the top of a dumped module.
fn compile(baseline: &Baseline, module: &Path) {
    let text = std::fs::read_to_string(module).expect("the module was written");
    let words: Vec<&str> = text.lines().take(4).flat_map(str::split_whitespace).collect();
    let position = |start: &str| words.iter().position(|word| word.starts_with(start)).expect("a whole header");
    let flags = [words[position("-mcpu=")], words[position("-mattr=")]];
    baseline.compile(
        module,
        &Target { flags, version: words[position(".version") + 1], sm: words[position(".target") + 1] },
    );
}
