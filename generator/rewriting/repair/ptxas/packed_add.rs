//! If only one half of a packed 16-bit sum is read, ptxas takes a constant operand for zero.

use super::Rule;
use crate::languages::ptx::{Flow, Hidden, Node, Operand};
use std::collections::{HashMap, HashSet};

pub const RULES: &[Rule] =
    &[Rule { fault: "drop the constant of an `add.s16x2`, half of whose sum is never read", find: half_read_adds }];

/// The instructions that ptxas folds if every operand is a constant, and removes if their result is not read.
const FOLDED: [&str; 10] = ["add", "sub", "mul", "shl", "shr", "and", "or", "xor", "cvt", "prmt"];

/// A set of a register's halves. A 16-bit register has only the low one.
type Halves = u8;
const LOW: Halves = 1;
const BOTH: Halves = 3;

fn half_read_adds<'a>(flow: &'a Flow<'a>) -> Vec<Hidden<'a>> {
    let mut adds = Vec::from_iter(flow.nodes().filter(|it| matches!(it.opcode(), "add.s16x2" | "add.u16x2")));
    if !adds.is_empty() {
        let (constants, read) = (constants(flow), halves_read(flow));
        adds.retain(|add| {
            add.results().iter().any(|sum| read.get(sum).is_some_and(|halves| (1..BOTH).contains(halves)))
                && add.operands().any(|source| is_constant(source, &constants))
        });
    }
    adds.into_iter().map(Hidden::Result).collect()
}

/// Returns the halves that an instruction needs of an operand, given which halves of each register are read.
fn needed(Operand { node, index }: Operand, read: &HashMap<&str, Halves>) -> Halves {
    let of_result = |at: usize| node.results().get(at).and_then(|it| read.get(it)).copied().unwrap_or(0);
    let opcode = node.opcode();
    let is_pure =
        FOLDED.contains(&node.mnemonic()) || matches!(node.mnemonic(), "min" | "max" | "abs" | "neg" | "not" | "mad");
    match (node.mnemonic(), node.results().len(), node.operands().count()) {
        ("mov", 2, 1) if opcode == "mov.b32" => u8::from(of_result(0) != 0) | u8::from(of_result(1) != 0) << 1,
        ("mov", 1, 2) if opcode == "mov.b32" => of_result(0) >> index & LOW,
        ("mov", 1, 1) => of_result(0),
        ("selp", ..) if index < 2 => of_result(0),
        // ptxas also sees which halves another function reads, and that may be only one.
        ("st", ..) if node.has("param") => LOW,
        _ if is_pure && !node.has("cc") && of_result(0) == 0 => 0,
        ("setp", ..) if !node.results().iter().any(|result| read.get(result).is_some_and(|it| *it != 0)) => 0,
        ("cvt", _, 1) | ("st", ..) if opcode.split('.').any(|ty| ty.get(1..) == Some("16")) => {
            if opcode.starts_with("cvt") && opcode.contains('f') { BOTH } else { LOW }
        }
        _ if opcode.ends_with("16x2") && !node.results().is_empty() && !opcode.starts_with("set") => of_result(0),
        _ => BOTH,
    }
}

/// Returns the halves of each register that are read on any path, which is how ptxas decides too.
fn halves_read<'a>(flow: &'a Flow<'a>) -> HashMap<&'a str, Halves> {
    let guards = flow.nodes().filter_map(|node| Some((node.guard()?.name()?, BOTH)));
    let (mut read, mut has_grown) = (HashMap::from_iter(guards), true);
    while std::mem::take(&mut has_grown) {
        for operand in flow.nodes().rev().flat_map(Node::operands) {
            let Some(name) = operand.name() else { continue };
            let needed = needed(operand, &read);
            let known: &mut Halves = read.entry(name).or_default();
            has_grown |= needed & !*known != 0;
            *known |= needed;
        }
    }
    read
}

fn is_constant(operand: Operand, constants: &HashSet<&str>) -> bool {
    operand.name().is_none_or(|name| constants.contains(name))
}

/// The registers that hold a constant on some path, in at least one half.
fn constants<'a>(flow: &'a Flow<'a>) -> HashSet<&'a str> {
    let (mut constants, mut has_grown) = (HashSet::new(), true);
    while std::mem::take(&mut has_grown) {
        for node in flow.nodes() {
            let mut are_constant = node.operands().map(|source| is_constant(source, &constants));
            let gives_constant = match node.mnemonic() {
                "mov" => are_constant.any(|it| it),
                "selp" => are_constant.take(2).any(|it| it),
                other => FOLDED.contains(&other) && are_constant.all(|it| it),
            };
            if gives_constant {
                for result in node.results() {
                    has_grown |= constants.insert(*result);
                }
            }
        }
    }
    constants
}
