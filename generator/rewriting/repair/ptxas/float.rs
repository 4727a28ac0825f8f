//! Faults in how ptxas folds floating-point instructions.

use super::{Rule, constant, operands, results, users_in_any_width};
use crate::languages::ptx::{Hidden, Node, Operand};

pub const RULES: &[Rule] = &[
    Rule {
        fault: "fuse a packed product and sum that must each round",
        find: |flow| flow.nodes().filter(|node| is_fused_product(*node)).map(Hidden::Packing).collect(),
    },
    Rule { fault: "fuse two `min` or `max` that differ on a NaN", find: |flow| results(flow, is_mixed_extreme) },
    Rule { fault: "drop a mask on a 16-bit approximation", find: |flow| results(flow, is_masked_approximation) },
    Rule { fault: "drop a packed `abs` of a positive `f32`", find: |flow| operands(flow, is_float_in_packed_abs) },
    Rule { fault: "convert a float whose low bits are stored", find: |flow| results(flow, is_float_in_narrow_store) },
    Rule {
        fault: "drop the rounding of one 16-bit type before another",
        find: |flow| results(flow, is_retyped_rounding),
    },
    Rule {
        fault: "widen another byte than a pair of `e2m1`",
        find: |flow| flow.nodes().filter(|node| is_widening_of_any_byte(*node)).map(Hidden::Byte).collect(),
    },
];

/// An explicit rounding forbids fusing, and ptxas ignores that for pairs of `f32`. It first simplifies an `fma` with a
/// constant to a product or a sum.
fn is_fused_product(node: Node) -> bool {
    let rounds = |node: Node| ["rn", "rz", "rm", "rp"].iter().any(|mode| node.has(mode));
    let is_sum = |user: Node| user.ty() == "f32x2" && matches!(user.mnemonic(), "add" | "sub");
    let is_negative_zero = |addend: Operand| addend.constant() == Some(0x8000_0000_8000_0000);
    node.ty() == "f32x2"
        && (node.mnemonic() == "mul" || node.operand(2).is_some_and(is_negative_zero))
        && node.users().any(|user| is_sum(user) && (rounds(node) || rounds(user)))
}

/// The two become one `VHMNMX` of three operands, which treats all their NaNs alike.
fn is_mixed_extreme(node: Node) -> bool {
    let differs = |user: Node| {
        user.mnemonic() == node.mnemonic() && user.ty().contains("f16") && user.has("NaN") != node.has("NaN")
    };
    matches!(node.mnemonic(), "min" | "max")
        && node.ty().contains("f16")
        && users_in_any_width(node).into_iter().any(differs)
}

/// ptxas takes any constant mask for the one that clears the upper half of the register.
fn is_masked_approximation(node: Node) -> bool {
    let is_mask = |user: Node| user.mnemonic() == "and" && user.operands().any(|mask| mask.constant().is_some());
    node.has("approx") && node.ty() == "f16" && users_in_any_width(node).into_iter().any(is_mask)
}

/// ptxas knows that some `f32` results are not negative, and takes that to hold for both halves of their bits.
fn is_float_in_packed_abs(operand: Operand) -> bool {
    let is_float_result = |origin: Node| !matches!(origin.mnemonic(), "ld" | "mov") && result_type(origin) == "f32";
    operand.node.mnemonic() == "abs" && operand.node.ty().ends_with("f16x2") && operand.comes_from(is_float_result)
}

fn result_type(node: Node<'_>) -> &str {
    node.opcode().rsplit('.').nth(usize::from(node.mnemonic() == "cvt")).unwrap_or_default()
}

/// A store of fewer bits than its register has keeps the low ones. ptxas instead converts the value to an integer, if
/// it knows that an instruction on floats wrote the register.
fn is_float_in_narrow_store(node: Node) -> bool {
    let width = match result_type(node) {
        "f16" | "bf16" => 16,
        "f32" => 32,
        "f64" => 64,
        _ => return false,
    };
    // The result of a test has the type of its operands last in its opcode.
    !matches!(node.mnemonic(), "set" | "setp" | "testp")
        && node.users().any(|user| user.mnemonic() == "st" && user.width() < width)
}

/// ptxas drops a rounding to a whole number before a conversion to an integer, even if that reads the bits as the other type.
fn is_retyped_rounding(node: Node) -> bool {
    let is_half = |node: Node| node.mnemonic() == "cvt" && matches!(node.ty(), "f16" | "bf16");
    is_half(node) && result_type(node) == node.ty() && node.users().any(|it| is_half(it) && it.ty() != node.ty())
}

/// The instruction can select any byte of its register. ptxas 12.9 then loses the selection, or the load of the register.
/// The shims hide the byte themselves, and pass it through at most two conversions.
fn is_widening_of_any_byte(node: Node) -> bool {
    node.mnemonic() == "cvt" && node.ty() == "e2m1x2" && !is_hidden(node, 2)
}

/// Whether the first operand is a hidden value on every path, but for that many conversions in between.
fn is_hidden(node: Node, conversions: u32) -> bool {
    let origins = node.operand(0).map(Operand::origins).unwrap_or_default();
    let hides = |origin: &Node| match origin.mnemonic() {
        "prmt" => constant(*origin, 2) == Some(0x3210),
        "cvt" => conversions > 0 && is_hidden(*origin, conversions - 1),
        _ => false,
    };
    !origins.is_empty() && origins.iter().all(hides)
}
