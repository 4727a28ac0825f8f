//! Arithmetic on integers of more than 64 bits, for which back ends call a library that the GPU lacks.

use super::registry::Repair;
use super::support::job::Stage;
use super::support::operation::{self, Operation, Rules, cast};
use super::support::probe::Opcode;
use crate::languages::{IrType, Sm};
use crate::shims::emit::render;
use serde_json::json;

pub const REPAIR: Repair = Repair {
    code: "wide-integer",
    summary: "Division, checked multiplication or floating-point conversion of an integer over 64 bits aborts the back end",
    stages: &[Stage::Late],
    run: |job| operation::repair(job, &WideIntegers),
};

struct WideIntegers;

impl Rules for WideIntegers {
    fn covers(&self, operation: &Operation) -> bool {
        let verbs = ["udiv", "sdiv", "urem", "srem", "uitofp", "sitofp", "fptoui", "fptosi"];
        (verbs.contains(&operation.verb()) || operation.name.contains("mul.with.overflow."))
            && operation.scalars().any(|ty| matches!(ty, IrType::Int(65..)))
    }

    /// A back end that reaches `bfloat` through `float` rounds twice.
    fn accepts(&self, operation: &Operation, _: &[Opcode], _: Sm) -> bool {
        *operation::scalar(&operation.result) != IrType::BFLOAT
    }

    fn needs_running(&self, operation: &Operation) -> bool {
        operation.name.contains(".sat.")
    }

    fn rewrite(&self, operation: &Operation, _: Sm) -> Option<String> {
        let (from, to, verb) = (operation.operands.first()?, &operation.result, operation.verb());
        let (int, signed) = (if verb.starts_with("fpto") { to } else { from }, verb.contains('s'));
        let (name, top) = (int.to_string(), int.bits()? - 1);
        Some(match verb {
            "uitofp" | "sitofp" => integer_to_float(from, to, signed)?,
            "fptoui" | "fptosi" => {
                let data = json!({
                    "int": name, "top": top, "spare": top - 63, "signed": signed,
                    "float": from.to_string(), "to_double": cast(from, &IrType::DOUBLE),
                    "saturate": operation.name.contains(".sat."), "beyond": (top + u64::from(!signed)).min(1024),
                });
                render("llvm/repairs/float-to-integer", &data)
            }
            "smul" | "umul" => return None,
            _ => render(
                "llvm/repairs/divide",
                &json!({ "int": name, "top": top, "signed": signed, "remainder": verb.ends_with("rem") }),
            ),
        })
    }
}

/// Writes a body that converts an integer to a float with one rounding. For a 16-bit result it keeps so few bits that
/// they are exact as a `float`.
pub fn integer_to_float(int: &IrType, float: &IrType, signed: bool) -> Option<String> {
    let (kept, kept_bits) = if float.bits()? == 16 { (IrType::Int(32), 22) } else { (IrType::Int(64), 62) };
    let working = if *float == IrType::DOUBLE { IrType::DOUBLE } else { IrType::FLOAT };
    let count = IrType::Int(32);
    let data = json!({
        "int": int.to_string(), "signed": signed, "excess": int.bits()?.checked_sub(kept_bits)?,
        "to_count": cast(int, &count), "from_count": cast(&count, int),
        "kept": kept.to_string(), "to_kept": if signed && int.bits() < kept.bits() { "sext" } else { cast(int, &kept) },
        "working": working.to_string(), "double": working == IrType::DOUBLE,
        "float": float.to_string(), "to_result": cast(&working, float),
    });
    Some(render("llvm/repairs/integer-to-float", &data))
}
