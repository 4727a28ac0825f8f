//! `lower` repairs or refuses each kind of fault. What a repair computes is checked by running the emitted PTX.

mod float;
mod kernel;
pub mod launch;

mod arithmetic;
mod atomics;
mod attributes;
mod cases;
mod control_flow;
mod layout;
mod parameters;
mod properties;
mod refusals;
mod sign_bits;

use crate::support::{LLVM_TOOLCHAINS, Project, Run};

/// Each toolchain with one of the targets, in turn, since a test of every pair would take too long.
/// `PTXSHIM_EVERY_CELL=1` asks for every pair all the same.
fn cells(targets: &[u32]) -> Vec<(&'static str, u32)> {
    let is_exhaustive = std::env::var_os("PTXSHIM_EVERY_CELL").is_some();
    let of_toolchain = |(turn, toolchain): (usize, &'static str)| {
        let chosen = if is_exhaustive { targets } else { &targets[turn % targets.len()..][..1] };
        chosen.iter().map(move |sm| (toolchain, *sm))
    };
    LLVM_TOOLCHAINS.into_iter().enumerate().flat_map(of_toolchain).collect()
}

/// The major version of a toolchain's front end. The local one is at least as new as the oldest Rust that builds this.
fn front_end(toolchain: &str) -> u32 {
    toolchain.split('-').nth(1).map_or(20, |major| major.parse().unwrap())
}

fn lower(ir: &str, toolchain: &str, sm: u32, options: &[&str]) -> Run {
    let (project, sm) = (Project::empty().file("module.ll", ir), sm.to_string());
    project.run(&[&["lower", "module.ll", "--toolchain", toolchain, "--sm", &sm], options].concat())
}

#[track_caller]
fn assert_needs_no_repair(ir: &str, toolchain: &str, sm: u32) {
    let notes = lower(ir, toolchain, sm, &["--explain"]).passes().stderr;
    assert!(!notes.contains("repaired") && !notes.contains("precaution"), "{toolchain}: {notes}");
}

/// The PTX of one function, from its name to its closing brace.
fn function<'a>(ptx: &'a str, name: &str) -> &'a str {
    let starts = ptx.match_indices(&format!(" {name}(")).map(|(start, _)| &ptx[start..]).collect::<Vec<_>>();
    let definition =
        starts.into_iter().find(|text| text.find('{') < text.find(';')).unwrap_or_else(|| panic!("no {name} in {ptx}"));
    &definition[..definition.find("\n}").unwrap()]
}

/// The opcodes of a function that start with one of the prefixes, in order.
fn opcodes<'a>(function: &'a str, prefixes: &[&str]) -> Vec<&'a str> {
    let words = function.lines().flat_map(|line| line.split("//").next().unwrap().split([' ', '\t', ';']));
    words.filter(|word| prefixes.iter().any(|prefix| word.starts_with(prefix))).collect()
}
