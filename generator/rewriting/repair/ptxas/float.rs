//! Faults in how ptxas folds floating-point instructions.

use super::{Rule, operands, results, users_in_any_width};
use crate::languages::ptx::{Hidden, Node, Operand};

pub const RULES: &[Rule] = &[
    Rule {
        fault: "fuse a packed product and sum that must each round",
        find: |flow| flow.nodes().filter(|node| is_fused_product(*node)).map(Hidden::Packing).collect(),
    },
    Rule { fault: "fuse two `min` or `max` that differ on a NaN", find: |flow| results(flow, is_mixed_extreme) },
    Rule { fault: "drop a mask on a 16-bit approximation", find: |flow| results(flow, is_masked_approximation) },
    Rule { fault: "drop a packed `abs` of a positive `f32`", find: |flow| operands(flow, is_float_in_packed_abs) },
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
    let is_float_result = |origin: Node| match origin.mnemonic() {
        "ld" | "mov" => false,
        "cvt" => origin.opcode().rsplit('.').nth(1) == Some("f32"),
        _ => origin.ty() == "f32",
    };
    operand.node.mnemonic() == "abs" && operand.node.ty().ends_with("f16x2") && operand.comes_from(is_float_result)
}
