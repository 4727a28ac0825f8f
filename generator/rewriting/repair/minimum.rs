//! `llvm.minimum` and `llvm.maximum`, for which older back ends write a `.NaN` form that the GPU lacks.

use super::registry::Repair;
use super::support::job::Stage;
use super::support::operation::{self, Operation, Rules};
use super::support::probe::Opcode;
use crate::languages::Sm;
use crate::shims::emit::render;
use serde_json::json;

pub const REPAIR: Repair = Repair {
    code: "minimum-maximum",
    summary: "A floating-point minimum or maximum aborts the back end, or becomes an instruction that the GPU lacks",
    stages: &[Stage::Late],
    run: |job| operation::repair(job, &MinMax),
};

struct MinMax;

impl Rules for MinMax {
    fn covers(&self, operation: &Operation) -> bool {
        let verb = operation.name.strip_prefix("llvm.vector.reduce.f").unwrap_or(operation.verb());
        verb.starts_with("minimum") || verb.starts_with("maximum")
    }

    fn accepts(&self, _: &Operation, code: &[Opcode], sm: Sm) -> bool {
        !code.iter().any(|opcode| opcode.has("NaN") && (sm.number < 80 || opcode.has("f64")))
    }

    fn rewrite(&self, operation: &Operation, _: Sm) -> Option<String> {
        let (float, which) = (&operation.result, &operation.verb()[..3]);
        let data = json!({
            "float": float.to_string(), "suffix": float.mangled(), "int": format!("i{}", float.bits()?),
            "which": which, "merge": if which == "min" { "or" } else { "and" },
            "propagate": !operation.verb().ends_with("num"),
        });
        Some(render("llvm/repairs/minimum", &data))
    }
}
