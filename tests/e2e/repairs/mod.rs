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
mod threads;

use crate::support::{Project, Run, in_turn, llvm_toolchains};

/// Pairs each LLVM toolchain with one of the targets in turn, or with all of them in an exhaustive run.
fn cells(targets: &[u32]) -> Vec<(&'static str, u32)> {
    let of_toolchain = |(turn, toolchain)| in_turn(targets, turn).iter().map(move |sm| (toolchain, *sm));
    llvm_toolchains().into_iter().enumerate().flat_map(of_toolchain).collect()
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
    let has_body = |text: &&str| text.chars().find(|character| "{;".contains(*character)) == Some('{');
    let definition = starts.into_iter().find(has_body).unwrap_or_else(|| panic!("no {name} in {ptx}"));
    &definition[..definition.find("\n}").unwrap()]
}

/// The opcodes of a function that start with one of the prefixes, in order.
fn opcodes<'a>(function: &'a str, prefixes: &[&str]) -> Vec<&'a str> {
    let words = function.lines().flat_map(|line| line.split("//").next().unwrap().split([' ', '\t', ';']));
    words.filter(|word| prefixes.iter().any(|prefix| word.starts_with(prefix))).collect()
}
