//! Faults that ptxas has only for older GPUs. No GPU runs the PTX of a newer target, so that needs none of these rules.

use super::integer::{ADDRESS_DEPTH, is_uniform};
use super::{Rule, operands};
use crate::languages::ptx::{Hidden, Node, Operand};

pub const FLOAT_UP_TO_TURING: &[Rule] = &[Rule {
    fault: "drop a conversion to a finite `f16`",
    find: |flow| flow.nodes().filter(|node| is_conversion_to_finite_half(*node)).map(Hidden::Saturation).collect(),
}];

pub const FLOAT_UP_TO_ADA: &[Rule] = &[Rule {
    fault: "read the `bf16` of a conversion that flushes as an `f16`",
    find: |flow| flow.nodes().filter(|node| node.opcode() == "cvt.ftz.f32.bf16").map(Hidden::Flush).collect(),
}];

pub const INTEGER_UP_TO_ADA: &[Rule] =
    &[Rule { fault: "read the width of `szext` from the wrong place", find: |flow| operands(flow, is_width_in_bank) }];

fn is_conversion_to_finite_half(node: Node) -> bool {
    node.mnemonic() == "cvt" && node.has("satfinite") && node.has("f16") && node.ty() == "f32"
}

/// ptxas garbles the bank, the offset and the signedness of an `SGXT` whose width is in a constant bank, as a parameter is.
fn is_width_in_bank(operand: Operand) -> bool {
    operand.node.mnemonic() == "szext"
        && operand.index == 1
        && operand.constant().is_none()
        && is_uniform(operand, ADDRESS_DEPTH)
}
