//! The PTX machine against Numba's CUDA simulator. The machine runs Numba's own PTX of the kernels in simulated.py.

use crate::launch::{THREADS, on_one_core, parameter};
use crate::stopwatch::{median, run, seconds};
use crate::workspace::{REPOSITORY, VENV, front_end_script};
use indexmap::IndexMap;
use ptxshim::execution::machine::{Byte, Fill, Geometry, Object, PtxProgram, Settings};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::process::Command;

const SOURCE: u64 = 1 << 36;
const RESULT: u64 = 2 << 36;
const REPEATS: usize = 9;

#[derive(Deserialize)]
struct Simulated {
    blocks: u32,
    source: Vec<i32>,
    result: Vec<i32>,
    seconds: f64,
}

fn ask_numba<T: DeserializeOwned>(simulates: bool) -> IndexMap<String, T> {
    let mut python = Command::new(format!("{VENV}/bin/python"));
    python.arg(format!("{REPOSITORY}/benches/speed/simulated.py"));
    let printed = run(python.env("NUMBA_ENABLE_CUDASIM", u8::from(simulates).to_string()));
    serde_json::from_str(&printed).expect("the script prints JSON")
}

/// Loads the PTX, launches it with races checked, and compares the results with the simulator's.
fn repeat(ptx: &str, simulated: &Simulated) {
    let program = PtxProgram::load(ptx, |_| None);
    let (mut memory, length) = (program.device_memory(), simulated.source.len() as u64);
    let source = simulated.source.iter().flat_map(|it| it.to_le_bytes()).map(|bits| Byte { bits, ..Byte::default() });
    let mut arguments = Vec::new();
    for (start, contents) in [(SOURCE, source.collect()), (RESULT, [].into())] {
        memory.allocate(Object { start, size: 4 * length, fill: Fill::Data(contents), is_read_only: false });
        // Numba passes an array as two owners, its length, an element's size, its address, its shape and its stride.
        arguments.extend([0, 0, length, 4, start, length, 4].map(parameter));
    }
    let (threads, blocks) = ([THREADS, 1, 1], [simulated.blocks, 1, 1]);
    let geometry = Geometry { threads, blocks, cluster: None, dynamic_shared: 0 };
    let kernel = program.kernels().next().expect("the module has a kernel");
    let outcome = program.launch_with(kernel, &geometry, &arguments, &mut memory, &Settings::default());
    assert!(outcome.end.is_ok() && outcome.reports.is_empty(), "{outcome:?}");
    let result = (0..length).map(|index| memory.load(RESULT + 4 * index, 4).expect("it is allocated").bits as i32);
    assert!(result.eq(simulated.result.iter().copied()), "`{kernel}` has other results than in the simulator");
}

pub fn compare() {
    run(front_end_script("venv.sh").arg(VENV));
    let modules = ask_numba::<String>(false);
    println!("| Kernel | Threads | Numba's simulator, ms | One core, ms | Ratio | All cores, ms | Ratio |");
    println!("|---|---|---|---|---|---|---|");
    for (name, simulated) in ask_numba::<Simulated>(true) {
        let time = || 1e3 * median((0..REPEATS).map(|_| seconds(|| repeat(&modules[&name], &simulated))).collect());
        let theirs = 1e3 * simulated.seconds;
        let [one, all] = [on_one_core(time), time()].map(|ours| format!("{ours:.1} | {:.0}×", theirs / ours));
        println!("| {name} | {} | {theirs:.0} | {one} | {all} |", simulated.source.len());
    }
}
