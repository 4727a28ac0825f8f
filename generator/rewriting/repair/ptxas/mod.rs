//! Rules that keep ptxas's optimiser from its known faults. Each finds the pattern of one fault in the PTX, and names the
//! values to hide. None asks the local ptxas, since a driver may compile the PTX with another ptxas for a newer GPU.

mod conditions;
mod float;
mod integer;
mod old_targets;
mod packed_add;
#[cfg(test)]
mod tests;

use super::registry::Repair;
use crate::languages::ptx::{Flow, Hidden, Listing, Node, Operand, target_of, with_hidden};

const fn repair(code: &'static str, summary: &'static str) -> Repair {
    Repair { code, summary, stages: &[], run: |_| Ok(()) }
}

pub const PACKED_ADD: Repair =
    repair("packed-add", "ptxas drops the constant of a packed 16-bit addition if only one half of the sum is read");
pub const CONDITION: Repair = repair("ptxas-condition", "ptxas draws a wrong conclusion from a branch");
pub const INTEGER: Repair = repair("ptxas-integer", "ptxas folds a few integer instructions into a wrong one");
pub const FLOAT: Repair = repair("ptxas-float", "ptxas folds a few floating-point instructions into a wrong one");

pub struct Rule {
    /// What ptxas would do, as the end of a sentence.
    pub fault: &'static str,
    find: for<'a> fn(&'a Flow<'a>) -> Vec<Hidden<'a>>,
}

const EVERY_TARGET: u16 = u16::MAX;

/// Each list of rules, with its repair's code and the newest target that needs it.
// Only the codes are used here, since a `Repair` points to code that calls LLVM, which the caller's process does not link.
const RULES: [(&str, &[Rule], u16); 7] = [
    (PACKED_ADD.code, packed_add::RULES, EVERY_TARGET),
    (CONDITION.code, conditions::RULES, EVERY_TARGET),
    (INTEGER.code, integer::RULES, EVERY_TARGET),
    (INTEGER.code, old_targets::INTEGER_UP_TO_ADA, 89),
    (FLOAT.code, float::RULES, EVERY_TARGET),
    (FLOAT.code, old_targets::FLOAT_UP_TO_TURING, 75),
    (FLOAT.code, old_targets::FLOAT_UP_TO_ADA, 89),
];

/// Applies the rules of each repair that is on, and tells `report` the code, function and rule of each that matched.
pub fn apply_rules(text: &str, is_on: impl Fn(&str) -> bool, mut report: impl FnMut(&str, &str, &Rule)) -> String {
    let listing = Listing::parse(text);
    let flows = Vec::from_iter(listing.functions().map(|function| (function.name, Flow::of(function))));
    let (target, mut hidden) = (target_of(text).map_or(0, |sm| sm.number), Vec::new());
    for (function, flow) in &flows {
        for (code, rules, _) in RULES.into_iter().filter(|(code, _, newest)| is_on(code) && target <= *newest) {
            for rule in rules {
                let found = (rule.find)(flow);
                if !found.is_empty() {
                    report(code, function, rule);
                }
                hidden.extend(found);
            }
        }
    }
    with_hidden(text, &hidden)
}

/// Hides the result of each instruction that matches.
fn results<'a>(flow: &'a Flow<'a>, matches: impl Fn(Node<'a>) -> bool) -> Vec<Hidden<'a>> {
    flow.nodes().filter(|node| matches(*node)).map(Hidden::Result).collect()
}

/// Hides each operand that matches.
fn operands<'a>(flow: &'a Flow<'a>, matches: impl Fn(Operand<'a>) -> bool) -> Vec<Hidden<'a>> {
    flow.nodes().flat_map(Node::operands).filter(|operand| matches(*operand)).map(Hidden::Operand).collect()
}

fn constant(node: Node, index: usize) -> Option<u64> {
    node.operand(index)?.constant()
}

/// Returns the users of a result, and the users of each conversion or unpacking of it.
fn users_in_any_width(node: Node) -> Vec<Node> {
    let resized = |user: Node| matches!(user.mnemonic(), "cvt" | "mov") && !user.opcode().contains('f');
    node.users().flat_map(|user| if resized(user) { user.users().collect() } else { vec![user] }).collect()
}
