//! Faults in how ptxas folds integer instructions.

use super::{Rule, constant, operands, results, users_in_any_width};
use crate::languages::ptx::{Flow, Hidden, Node, Operand};

/// How many instructions deep an address is followed.
pub const ADDRESS_DEPTH: u32 = 6;

pub const RULES: &[Rule] = &[
    Rule { fault: "fold a sum into a saturating one", find: |flow| operands(flow, is_sum_in_saturating_sum) },
    Rule { fault: "lose a sign that a `prmt` spreads", find: |flow| results(flow, is_masked_sign_permutation) },
    Rule { fault: "shift zeros into a negative number", find: |flow| operands(flow, is_shifted_negative) },
    Rule { fault: "take `abs` for never negative", find: |flow| operands(flow, is_sign_test_of_abs) },
    Rule { fault: "negate after a shift and not before", find: |flow| results(flow, is_shifted_negation) },
    Rule {
        fault: "drop a negation in a minimum of three",
        find: |flow| results(flow, is_negation_in_three_way_extreme),
    },
    Rule { fault: "add a high product too few times", find: |flow| results(flow, is_high_product_added_again) },
    Rule { fault: "fuse a 16-bit `min` or `max` with a comparison", find: |flow| results(flow, is_compared_extreme) },
    Rule { fault: "not wrap a 16-bit negation", find: |flow| results(flow, is_unwrapped_negation) },
    Rule { fault: "wrap the bits of a square around", find: |flow| operands(flow, is_squared_to_zero) },
    Rule { fault: "fold a bit field beyond the width", find: |flow| operands(flow, is_field_beyond_width) },
    Rule { fault: "read the selector of `slct` as a NaN", find: |flow| operands(flow, is_constant_selector) },
    Rule { fault: "lose a lane of a load that all threads share", find: uniform_loads_of_lanes },
    Rule { fault: "lose the negation that it turns `cnot` into", find: |flow| results(flow, is_logical_not) },
    Rule { fault: "take the lower half of a narrow load for the upper one", find: unpacked_narrow_loads },
];

fn is_sum_in_saturating_sum(operand: Operand) -> bool {
    matches!(operand.node.opcode(), "add.sat.s32" | "sub.sat.s32")
        && operand.comes_from(|origin| matches!(origin.mnemonic(), "add" | "sub" | "mad") && !origin.has("sat"))
}

/// ptxas merges a mask of the low bytes into the `prmt`, and drops the first source if only its signs are left. It does
/// not if the second source is a constant.
fn is_masked_sign_permutation(node: Node) -> bool {
    let is_mask = |user: Node| match user.mnemonic() {
        "and" => user.operands().any(|mask| matches!(mask.constant(), Some(0xff | 0xffff | 0xff_ffff))),
        other => matches!(other, "cvt" | "mov"),
    };
    node.opcode() == "prmt.b32"
        && constant(node, 2).is_some_and(|selector| selector & 0x888 != 0)
        && constant(node, 1).is_none()
        && node.users().any(is_mask)
}

/// ptxas works out the known bits of an arithmetic shift as if it were a logical one.
fn is_shifted_negative(operand: Operand) -> bool {
    operand.node.opcode() == "shr.s32"
        && operand.index == 0
        && operand.known_bits().ones >> 31 & 1 == 1
        && constant(operand.node, 1).is_some()
}

/// The absolute value of the least integer is negative.
fn is_sign_test_of_abs(operand: Operand) -> bool {
    let node = operand.node;
    let sign_tests = if operand.index == 0 { ["lt", "ge"] } else { ["gt", "le"] };
    node.mnemonic() == "setp"
        && matches!(node.ty(), "s32" | "s64")
        && operand.index < 2
        && sign_tests.iter().any(|relation| node.has(relation))
        && constant(node, 1 - operand.index) == Some(0)
        && operand.comes_from(|origin| origin.mnemonic() == "abs" && origin.ty() == node.ty())
}

fn negated(node: Node) -> Option<Operand> {
    match node.opcode() {
        "neg.s32" => node.operand(0),
        "sub.s32" | "sub.u32" if constant(node, 0) == Some(0) => node.operand(1),
        _ => None,
    }
}

/// A shift to the right and a sum become one `LEA.HI`, whose negation covers both words of the shift. ptxas folds into it
/// only an unsigned negation, or one of a part of a wider value.
fn is_shifted_negation(node: Node) -> bool {
    let is_added_shift = |user: Node| {
        matches!(user.mnemonic(), "shr" | "shf")
            && user.operands().last().and_then(Operand::constant).is_some()
            && user.users().any(|sum| matches!(sum.mnemonic(), "add" | "sub"))
    };
    negated(node).is_some_and(|value| node.has("u32") || value.comes_from(|origin| origin.width() == 64))
        && node.users().any(is_added_shift)
}

/// Two signed minima or maxima become one `VIMNMX3`, which loses the negation of an operand.
fn is_negation_in_three_way_extreme(node: Node) -> bool {
    let is_fused = |user: Node| {
        let mut neighbours = user.users().chain(user.operands().flat_map(Operand::origins));
        matches!(user.opcode(), "min.s32" | "max.s32") && neighbours.any(|other| other.opcode() == user.opcode())
    };
    negated(node).is_some() && node.users().any(is_fused)
}

/// ptxas takes consecutive `IMAD.HI` of the same factors for the same value, though each adds to the one before. It also
/// unrolls loops into such a chain.
fn is_high_product_added_again(node: Node) -> bool {
    if !node.has("hi") || node.width() != 32 || !matches!(node.mnemonic(), "mul" | "mad") {
        return false;
    }
    let factors = |node: Node<'_>| Vec::from_iter(node.operands().take(2).map(|it| it.name().map(str::to_owned)));
    let variables = node.operands().take(2).filter(|factor| factor.constant().is_none());
    let is_invariant_in =
        |sum: Node| sum.repeats_without(&Vec::from_iter(variables.clone().flat_map(Operand::origins)));
    let sums = match node.mnemonic() {
        "mad" => {
            Vec::from_iter(node.users().filter(|it| it.opcode() == node.opcode() && factors(*it) == factors(node)))
        }
        _ => node.users().filter(|user| user.mnemonic() == "add").collect(),
    };
    sums.iter().any(|sum| {
        let mut again = sum.users().filter(|next| sums.iter().any(|it| it.index == next.index));
        again.any(|next| next.index != sum.index || is_invariant_in(*sum))
    })
}

/// ptxas reads the comparison from a predicate result of the packed instruction, where that of the other half overwrites it.
fn is_compared_extreme(node: Node) -> bool {
    let compares_with = |bound: u64, user: Node| {
        user.mnemonic() == "setp"
            && (user.has("eq") || user.has("ne"))
            && user.operands().any(|other| other.constant().is_some_and(|value| value as u16 == bound as u16))
    };
    let users = || users_in_any_width(node).into_iter();
    let mut bounds = node.operands().filter_map(Operand::constant);
    matches!(node.mnemonic(), "min" | "max")
        && match node.ty() {
            "s16" | "u16" => bounds.any(|bound| users().any(|user| compares_with(bound, user))),
            "s16x2" | "u16x2" => users().any(|user| user.mnemonic() == "setp" && user.width() == 16),
            _ => false,
        }
}

/// ptxas computes a 16-bit `abs` or `neg` in 32 bits, and takes the result to be sign-extended. For -32768 it is not.
fn is_unwrapped_negation(node: Node) -> bool {
    let value = match node.opcode() {
        "abs.s16" | "neg.s16" => node.operand(0),
        "sub.s16" if constant(node, 0) == Some(0) => node.operand(1),
        _ => None,
    };
    let may_be_least = |value: Operand| {
        let (known, origins) = (value.known_bits(), value.origins());
        let is_byte = |origin: &Node| matches!(origin.mnemonic(), "ld" | "cvt") && origin.width() == 8;
        known.zeros & 0x8000 == 0 && known.ones & 0x7fff == 0 && (origins.is_empty() || !origins.iter().all(is_byte))
    };
    let relies_on_sign = |user: Node| match (user.mnemonic(), user.ty()) {
        ("setp", "s16") => !user.has("eq") && !user.has("ne"),
        ("mul" | "mad", "s16") => !user.has("lo"),
        ("min" | "max" | "shr" | "div" | "rem" | "sad" | "abs" | "cvt", "s16") => true,
        // ptxas also takes an absolute value to be the same whether it is read as signed or unsigned.
        ("cvt", "u16") => node.mnemonic() == "abs" && user.opcode().contains('f'),
        _ => false,
    };
    value.is_some_and(may_be_least) && node.users().any(relies_on_sign)
}

/// ptxas narrows a load to the half that is read, and forgets that this half may be only an extension.
fn unpacked_narrow_loads<'a>(flow: &'a Flow<'a>) -> Vec<Hidden<'a>> {
    let unpacks = |user: Node| user.opcode() == "mov.b32" && user.results().len() == 2;
    results(flow, |node| node.mnemonic() == "ld" && node.width() < 32 && node.users().any(unpacks))
}

/// ptxas shifts by twice the number of trailing zeros to find the lowest bit of a square, and that shift wraps.
fn is_squared_to_zero(operand: Operand) -> bool {
    let node = operand.node;
    matches!(node.mnemonic(), "mul" | "mad")
        && node.has("lo")
        && node.width() == 32
        && operand.index == 0
        && node.operand(1).is_some_and(|other| other.name() == operand.name())
        && operand.known_bits().zeros.trailing_ones() >= 16
}

/// ptxas gives other bits for such a constant position or length than the GPU does for the same number in a register.
fn is_field_beyond_width(operand: Operand) -> bool {
    let first = match operand.node.opcode() {
        "bfe.s32" | "szext.clamp.s32" | "szext.clamp.u32" => 1,
        "bfi.b32" => 2,
        _ => return false,
    };
    operand.index >= first && operand.constant().is_some_and(|number| number >= 32)
}

fn is_constant_selector(operand: Operand) -> bool {
    let is_nan = |bits: u64| f32::from_bits(bits as u32).is_nan();
    let node = operand.node;
    node.mnemonic() == "slct" && node.ty() == "s32" && operand.index == 2 && operand.constant().is_some_and(is_nan)
}

/// No back end writes `cnot`, and it goes wrong before shifts, carries and comparisons alike.
fn is_logical_not(node: Node) -> bool {
    node.mnemonic() == "cnot"
}

/// Where ptxas moves the four 16-bit lanes of a load to uniform registers, it takes some from the wrong register. It was
/// seen to do so for integers that live across a branch.
fn uniform_loads_of_lanes<'a>(flow: &'a Flow<'a>) -> Vec<Hidden<'a>> {
    if !flow.nodes().any(|node| node.mnemonic() == "bra" && node.guard().is_some()) {
        return Vec::new();
    }
    let is_integer = |user: Node| !matches!(user.mnemonic(), "st" | "mov") && !user.opcode().contains('f');
    results(flow, |node| {
        node.mnemonic() == "ld"
            && !node.has("param")
            && node.has("v4")
            && node.width() == 16
            && node.results().iter().all(|lane| flow.register_width(lane) == Some(16))
            && node.operands().all(|address| is_uniform(address, ADDRESS_DEPTH))
            && node.users().any(is_integer)
    })
}

/// Whether a value follows in a few steps from parameters and from the index of the block.
pub fn is_uniform(operand: Operand, depth: u32) -> bool {
    let follows = |origin: Node| origin.has("param") || origin.operands().all(|it| is_uniform(it, depth - 1));
    let differs = |name: &str| name.starts_with("%tid") || name.starts_with("%lane");
    !operand.name().is_some_and(differs) && operand.origins().into_iter().all(|origin| depth > 0 && follows(origin))
}
