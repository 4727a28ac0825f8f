//! Mathematical functions that the GPU has no instruction for, and that the back end has no library to call for.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::operation::{self, Fault, Operation, Rules};
use crate::finding::Outcome;
use crate::llvm::Value;
use crate::spec::{IrType, Sm};

pub const REPAIR: Repair = Repair {
    code: "missing-math",
    summary: "A mathematical intrinsic has no instruction on the GPU",
    stages: &[Stage::Late],
    run: refuse,
};

/// Every GPU has these, so a module with no others needs no probe.
const INSTRUCTIONS: [&str; 11] =
    ["fabs", "fma", "fmuladd", "sqrt", "minnum", "maxnum", "floor", "ceil", "trunc", "rint", "copysign"];

struct Functions;

impl Rules for Functions {
    fn covers(&self, operation: &Operation) -> bool {
        operation.name.starts_with("llvm.")
            && !INSTRUCTIONS.contains(&operation.verb())
            && operation
                .scalars()
                .any(|ty| matches!(ty, IrType::Half | IrType::BFloat | IrType::Float | IrType::Double))
    }

    fn rewrite(&self, _: &Operation, _: Sm) -> Option<String> {
        None
    }
}

pub fn may_refuse(instruction: Value) -> bool {
    instruction.callee().is_some() && Operation::of(instruction).is_some_and(|operation| Functions.covers(&operation))
}

fn refuse(job: &mut Job) -> Result<(), String> {
    for Fault { instruction, operation, .. } in operation::faults(job, &Functions)? {
        let way_out = "call the function of libdevice instead, and link that";
        job.report.has_back_end_failed = true;
        job.found(
            Outcome::Refused,
            instruction,
            format!("the back end has no instruction for {operation} on {}; {way_out}", job.request.sm),
        );
    }
    Ok(())
}
