//! Faults in what ptxas concludes from a branch.

use super::Rule;
use crate::languages::ptx::{Flow, Hidden, Node, Operand};
use std::collections::{HashMap, HashSet};

pub const RULES: &[Rule] = &[
    Rule { fault: "take a value's complement or half for the constant that the value equals", find: equalities },
    Rule { fault: "take a signed comparison for the unsigned one of the same operands", find: mixed_signedness },
    Rule { fault: "take -1 for the bits of 1.0 where the two meet", find: true_as_one },
];

/// A branch on one comparison of integers.
#[derive(Clone, Copy)]
struct Test<'a> {
    branch: Node<'a>,
    compared: [Operand<'a>; 2],
    relation: &'a str,
    /// Whether the branch jumps if the relation holds.
    jumps: bool,
}

fn tests<'a>(flow: &'a Flow<'a>) -> impl Iterator<Item = Test<'a>> {
    let guards = flow.nodes().filter(|node| matches!(node.mnemonic(), "bra" | "ret" | "exit")).filter_map(Node::guard);
    guards.flat_map(|guard| {
        guard.origins().into_iter().filter_map(move |setp| match Vec::from_iter(setp.opcode().split('.'))[..] {
            ["setp", relation, ty] if !ty.contains('f') => {
                let compared = [setp.operand(0)?, setp.operand(1)?];
                Some(Test { branch: guard.node, compared, relation, jumps: !guard.is_negated() })
            }
            _ => None,
        })
    })
}

/// Where a branch has shown that a register equals a constant, ptxas puts the constant in its place. By then a complement
/// or a choice of halves has become a modifier of the operand, and is lost with it.
fn equalities<'a>(flow: &'a Flow<'a>) -> Vec<Hidden<'a>> {
    let mut modified = HashMap::new();
    let hidden = tests(flow).filter(|test| matches!(test.relation, "eq" | "ne")).filter_map(|test| {
        let [a, b] = test.compared;
        let (variable, value) = b.constant().map(|value| (a, value)).or_else(|| Some((b, a.constant()?)))?;
        let mut readers = Vec::<Node>::new();
        for origin in variable.origins() {
            // A vector load has several results, and each is a value of its own.
            let lane = variable.original_name().filter(|name| origin.results().contains(name));
            let uses = || origin.uses().into_iter().filter(|it| !is_other_result(*it, origin, lane));
            let find = || Vec::from_iter(uses().flat_map(|it| modified_reads(it, value)));
            readers.extend(&*modified.entry((origin.index, lane, value == 0)).or_insert_with(find));
        }
        let is_affected =
            !readers.is_empty() && readers.into_iter().any(test.branch.guards(test.jumps == (test.relation == "eq")));
        is_affected.then_some(Hidden::Operand(variable))
    });
    hidden.collect()
}

fn is_other_result(operand: Operand, origin: Node, result: Option<&str>) -> bool {
    result.zip(operand.original_name()).is_some_and(|(result, name)| name != result && origin.results().contains(&name))
}

/// Returns the instructions that read an operand with a modifier which matters when it has this value.
fn modified_reads(Operand { node, .. }: Operand, value: u64) -> Vec<Node> {
    let is_complement = node.mnemonic() == "not"
        || (node.mnemonic() == "xor"
            && node.operands().any(|it| it.constant().is_some_and(|bits| bits.count_ones() == node.width())));
    let is_unpacking = node.opcode() == "mov.b32" && node.results().len() == 2;
    let is_packed = node.ty().ends_with("16x2") && node.mnemonic() != "cvt";
    if is_complement || (is_unpacking && value != 0) {
        node.users().chain([node]).collect()
    } else if (is_packed && value != 0) || node.mnemonic() == "subc" || node.mnemonic().starts_with('v') {
        vec![node]
    } else {
        Vec::new()
    }
}

/// ptxas decides a branch from an earlier one on the same relation of the same operands, whatever their signedness.
fn mixed_signedness<'a>(flow: &'a Flow<'a>) -> Vec<Hidden<'a>> {
    let mut alike = HashMap::<_, Vec<Test>>::new();
    for test in tests(flow) {
        // Each relation is `a < b` or its opposite, with the operands in some order.
        let [a, b] = test.compared.map(|operand| operand.constant().ok_or(operand.original_name()));
        match test.relation {
            "lt" | "lo" | "ge" | "hs" => alike.entry((a, b)).or_default().push(test),
            "gt" | "hi" | "le" | "ls" => alike.entry((b, a)).or_default().push(test),
            _ => {}
        }
    }
    let mut hidden = Vec::new();
    for group in alike.values() {
        for first in group {
            let others = || group.iter().filter(|it| it.compared[0].node.ty() != first.compared[0].node.ty());
            if others().next().is_some() {
                let is_guarded = first.branch.guards(true);
                let decided = others().filter(|test| is_guarded(test.branch));
                hidden.extend(decided.map(|test| Hidden::Operand(test.compared[0])));
            }
        }
    }
    hidden
}

/// To ptxas, -1 and the bits of 1.0 both stand for "true", so it takes a register that holds one or the other for a constant.
fn true_as_one<'a>(flow: &'a Flow<'a>) -> Vec<Hidden<'a>> {
    let sources_of = |word: u32| {
        let holds = move |bits: u64| bits as u32 == word || (bits >> 32) as u32 == word;
        flow.nodes().filter(move |node| node.constant().is_some_and(holds))
    };
    let places = |node: Node<'a>| node.uses().into_iter().map(|operand| (operand.node.index, operand.index));
    let read_as_one = HashSet::<_>::from_iter(sources_of(1f32.to_bits()).flat_map(places));
    if read_as_one.is_empty() {
        return Vec::new();
    }
    let meets_one = |node: &Node<'a>| node.width() >= 32 && places(*node).any(|it| read_as_one.contains(&it));
    sources_of(u32::MAX).filter(meets_one).map(Hidden::Result).collect()
}
