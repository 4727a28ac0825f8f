//! `cargo bench [-- PART...]`: ptxshim against one `opt`, `llc` and `ptxas` process for each module.
//!
//! docs/performance.md has the method. Each part prints a Markdown table.

mod baseline;
mod cells;
mod commands;
mod evaluator;
mod front_ends;
mod header;
mod jit;
mod launch;
mod lowering;
mod scale;
mod simulator;
mod stopwatch;
mod workspace;

/// The parts that run in this process allocate as the binary does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTS: [(&str, fn()); 11] = [
    ("commands", commands::commands),
    ("test", cells::test),
    ("lower", lowering::lower),
    ("evaluator", evaluator::evaluator),
    ("launch", launch::launch),
    ("front-ends", front_ends::front_ends),
    ("jit", jit::jit),
    ("generate", scale::generate),
    ("header", header::header),
    ("scale", scale::scale),
    ("matrix", cells::whole_matrix),
];

fn main() {
    let (flags, chosen): (Vec<String>, Vec<String>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    // The part `commands` times the Rust library in a new process, as it does the other interfaces.
    if flags == ["--lower-twice"] {
        return commands::lower_twice(&chosen[0]);
    }
    // `cargo test --all-targets` runs this too, without the flag and unoptimised.
    if !flags.iter().any(|flag| flag == "--bench") {
        return;
    }
    let names = PARTS.map(|(name, _)| name);
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    for (name, run) in PARTS.iter().filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|it| it == name)) {
        println!("\n## {name}, on {} cores\n", rayon::current_num_threads());
        run();
    }
}
