//! Mathematical functions that the GPU has no instruction for, and that the back end has no library to call for.

use super::registry::Repair;
use super::support::job::{Job, Stage, parameter_names};
use super::support::operation::{self, Fault, Operation, Rules, cast};
use crate::finding::Outcome;
use crate::llvm::Value;
use crate::spec::{IrType, Sm};

pub const REPAIR: Repair = Repair {
    code: "missing-math",
    summary: "A mathematical intrinsic has no instruction on the GPU",
    stages: &[Stage::Library, Stage::Late],
    run: |job| if job.request.stage == Stage::Library { substitute(job) } else { refuse(job) },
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

/// libdevice has each of these as `__nv_NAME` for `double`, and as `__nv_NAMEf` for `float`.
const IN_LIBDEVICE: [&str; 19] = [
    "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "exp", "exp2", "exp10", "log",
    "log2", "log10", "pow", "powi", "ldexp",
];

/// The intrinsic that rounds as this one does. `rint` always rounds to nearest, with ties to even.
fn rounding(verb: &str) -> Option<&'static str> {
    match verb {
        "lround" | "llround" => Some("round"),
        "lrint" | "llrint" | "roundeven" | "nearbyint" => Some("rint"),
        _ => None,
    }
}

struct Substitutes;

impl Rules for Substitutes {
    fn covers(&self, operation: &Operation) -> bool {
        let fits = |ty: &IrType| !matches!(operation::scalar(ty), IrType::Int(33..));
        Functions.covers(operation)
            && operation.operands.iter().all(fits)
            && (IN_LIBDEVICE.contains(&operation.verb()) || rounding(operation.verb()).is_some())
    }

    /// This asks for `tanh.approx`, which is back-ported like any other instruction.
    fn exempts(&self, operation: &Operation) -> bool {
        operation.verb() == "tanh" && operation.may_approximate() && operation.scalars().all(|ty| *ty != IrType::Double)
    }

    /// Some back ends expand it by themselves, and get that wrong for `half`.
    fn needs_running(&self, operation: &Operation) -> bool {
        operation.verb() == "ldexp"
    }

    /// 16-bit values are computed as `float`.
    fn rewrite(&self, operation: &Operation, _: Sm) -> Option<String> {
        let (verb, result) = (operation.verb(), &operation.result);
        let working = if operation.operands[0] == IrType::Double { IrType::Double } else { IrType::Float };
        let (mut lines, mut arguments) = (Vec::new(), Vec::new());
        for (ty, name) in operation.operands.iter().zip(parameter_names()) {
            let (wide, widen) = match ty {
                IrType::Int(..32) => (&IrType::Int(32), "sext"),
                IrType::Int(_) => (ty, "bitcast"),
                _ => (&working, cast(ty, &working)),
            };
            lines.push(format!("{name}.wide = {widen} {ty} {name} to {wide}"));
            arguments.push(format!("{wide} {name}.wide"));
        }
        let function = match rounding(verb) {
            Some(rounding) => format!("llvm.{rounding}.{}", working.mangled()),
            None => format!("__nv_{verb}{}", if working == IrType::Float { "f" } else { "" }),
        };
        let narrow = if matches!(result, IrType::Int(_)) { "fptosi" } else { cast(&working, result) };
        lines.push(format!("%wide = call {working} @{function}({})", arguments.join(", ")));
        lines.push(format!("%result = {narrow} {working} %wide to {result}\nret {result} %result"));
        Some(lines.join("\n"))
    }
}

fn substitute(job: &mut Job) -> Result<(), String> {
    operation::repair(job, &Substitutes)?;
    job.report.needs_libdevice = !job.report.findings.is_empty();
    Ok(())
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
