//! Ordinary operations for which a back end, or ptxas after it, writes code that gives the wrong value.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::operation::{self, Operation, Rules, cast};
use super::support::probe::{self, Opcode};
use crate::base::finding::Outcome;
use crate::languages::IrType::{self, Int};
use crate::languages::Sm;
use crate::rewriting::conservative;
use crate::shims::emit::render;
use serde_json::json;

pub const REPAIR: Repair = Repair {
    code: "wrong-arithmetic",
    summary: "`frem`, a funnel shift, a 16-bit `abs` or a conversion between `i1` and floating point gives a wrong value",
    stages: &[Stage::Early, Stage::Late],
    run: |job| {
        if job.request.stage == Stage::Early {
            split_right_shifts(job)
        } else {
            operation::repair(job, &ExactArithmetic)
        }
    },
};

/// A probe that an optimiser may turn into a left shift, which is wrong for the lane that is shifted by zero.
const SHIFT_BY_LANES: &str = "declare <2 x i32> @llvm.fshr.v2i32(<2 x i32>, <2 x i32>, <2 x i32>)
define ptx_kernel void @probe(ptr %high, ptr %low) {
  %a = load <2 x i32>, ptr %high
  %b = load <2 x i32>, ptr %low
  %shifted = call <2 x i32> @llvm.fshr.v2i32(<2 x i32> %a, <2 x i32> %b, <2 x i32> <i32 0, i32 4>)
  store <2 x i32> %shifted, ptr %high
  ret void
}";

/// A 16-bit `abs` that is computed in 32 bits. ptxas keeps the result of `abs.s16` in 32 bits, where that of -32768
/// does not wrap. This is inline PTX since the back end would narrow it again.
const WIDE_ABS: &str = r#"%wide = sext i16 %a to i32
%magnitude = call i32 asm "abs.s32 $0, $1;", "=r,r"(i32 %wide)
%result = trunc i32 %magnitude to i16
ret i16 %result"#;

fn split_right_shifts(job: &mut Job) -> Result<(), String> {
    for call in job.module.instructions() {
        let is_suspect = call.ty().lanes().is_some() && call.called_intrinsic().as_deref() == Some("fshr");
        let Some(operation) = is_suspect.then(|| Operation::of(call)).flatten() else { continue };
        let is_right = probe::is_right_after(job.module, "instcombine", SHIFT_BY_LANES)?;
        if !is_right {
            let outcome = if call.arguments()[2].is_instruction() { Outcome::Precaution } else { Outcome::Repaired };
            job.found(
                outcome,
                call,
                format!("the optimiser miscompiles {operation} where one lane is shifted by zero"),
            );
            conservative::split_lanes(job.module, &job.layout, &[call]);
        }
    }
    Ok(())
}

struct ExactArithmetic;

impl Rules for ExactArithmetic {
    fn covers(&self, operation: &Operation) -> bool {
        match operation.verb() {
            "frem" | "fshl" | "fshr" => true,
            "abs" => *operation::scalar(&operation.result) == Int(16),
            _ => converts_one_bit(operation),
        }
    }

    fn accepts(&self, operation: &Operation, code: &[Opcode], _: Sm) -> bool {
        match operation.verb() {
            // `x - trunc(x / y) * y` is exact only for a small quotient.
            "frem" => operation.may_approximate() || !code.iter().any(|opcode| opcode.has("div")),
            "abs" => operation.constant(1) == Some("true") || !code.iter().any(|opcode| opcode.0 == "abs.s16"),
            _ => true,
        }
    }

    fn needs_running(&self, operation: &Operation) -> bool {
        converts_one_bit(operation) || (operation.verb().starts_with("fsh") && operation.constant(2).is_none())
    }

    fn rewrite(&self, operation: &Operation, _: Sm) -> Option<String> {
        let ty = &operation.result;
        match operation.verb() {
            "frem" => remainder(ty),
            "abs" => Some(WIDE_ABS.to_owned()),
            "fshl" | "fshr" => None,
            _ => one_bit_conversion(operation),
        }
    }
}

pub fn converts_one_bit(operation: &Operation) -> bool {
    ["uitofp", "sitofp", "fptoui", "fptosi"].contains(&operation.verb()) && operation.scalars().any(|ty| *ty == Int(1))
}

/// Writes a helper's body that converts between `i1` and a float. A set bit is 1 if it is unsigned, and -1 if it is
/// signed.
pub fn one_bit_conversion(operation: &Operation) -> Option<String> {
    let (from, to) = (operation.operands.first()?, &operation.result);
    let result = match operation.verb() {
        "uitofp" => format!("select i1 %a, {to} 1.0, {to} 0.0"),
        "sitofp" => format!("select i1 %a, {to} -1.0, {to} 0.0"),
        "fptoui" => format!("fcmp oge {from} %a, 1.0"),
        _ => format!("fcmp ole {from} %a, -1.0"),
    };
    Some(format!("%result = {result}\nret {to} %result"))
}

/// Writes a helper's body for an exact `frem`. A remainder is exact in its operands' type, so that of 16-bit values can
/// be taken as a `float`.
fn remainder(float: &IrType) -> Option<String> {
    let (working, fraction) = if *float == IrType::DOUBLE { (IrType::DOUBLE, 52) } else { (IrType::FLOAT, 23) };
    let bits = working.bits()?;
    let (unit, sign) = (1_u64 << fraction, 1_u64 << (bits - 1));
    let data = json!({
        "float": float.to_string(), "working": working.to_string(), "int": format!("i{bits}"),
        "widen": cast(float, &working), "narrow": cast(&working, float),
        "fraction": fraction, "spare": bits - 1 - fraction, "magnitude": sign - 1, "infinity": sign - unit,
        "nan": sign - unit / 2,
    });
    Some(render("llvm/repairs/remainder", &data))
}
