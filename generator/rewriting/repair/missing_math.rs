//! Mathematical functions that the GPU has no instruction for, and that the back end has no library to call for.

use super::registry::Repair;
use super::support::job::{Job, Stage, parameter_names};
use super::support::operation::{self, Fault, Operation, Rules, cast};
use crate::base::finding::Outcome;
use crate::languages::{IrType, Sm, ir};
use crate::rewriting::llvm::Value;

pub const REPAIR: Repair = Repair {
    code: "missing-math",
    summary: "An arithmetic intrinsic has no instruction on the GPU, or is newer than the back end",
    stages: &[Stage::Library, Stage::Late],
    run: |job| if job.request.stage == Stage::Library { substitute(job) } else { refuse(job) },
};

/// The intrinsics that every GPU has an instruction for, and that therefore need no probe.
const INSTRUCTIONS: [&str; 11] =
    ["fabs", "fma", "fmuladd", "sqrt", "minnum", "maxnum", "floor", "ceil", "trunc", "rint", "copysign"];

struct MathIntrinsics;

impl Rules for MathIntrinsics {
    fn covers(&self, operation: &Operation) -> bool {
        operation.name.starts_with("llvm.")
            && !INSTRUCTIONS.contains(&operation.verb())
            && operation
                .scalars()
                .any(|ty| matches!(*ty, IrType::HALF | IrType::BFLOAT | IrType::FLOAT | IrType::DOUBLE))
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

/// Returns the intrinsic that rounds as `verb` does. `rint` always rounds to nearest, with ties to even.
fn rounding(verb: &str) -> Option<&'static str> {
    match verb {
        "lround" | "llround" => Some("round"),
        "lrint" | "llrint" | "roundeven" | "nearbyint" => Some("rint"),
        _ => None,
    }
}

/// The intrinsics that are expanded in place, and need no library.
const EXPANDED: [&str; 16] = [
    "scmp",
    "ucmp",
    "clmul",
    "smul.fix",
    "umul.fix",
    "sdiv.fix",
    "udiv.fix",
    "smul.fix.sat",
    "umul.fix.sat",
    "sdiv.fix.sat",
    "udiv.fix.sat",
    "canonicalize",
    "arithmetic.fence",
    "frexp",
    "modf",
    "sincos",
];

/// Writes a body that returns the two values that `lines` names `%first` and `%second`.
fn pair(float: &IrType, lines: &str) -> String {
    let pair = format!("{{ {float}, {float} }}");
    format!(
        "{lines}
         %partial = insertvalue {pair} undef, {float} %first, 0
         %both = insertvalue {pair} %partial, {float} %second, 1
         ret {pair} %both"
    )
}

fn sine_and_cosine(float: &IrType) -> String {
    let call = |name| format!("call {float} @llvm.{name}.{}({float} %a)", float.mangled());
    pair(float, &format!("%first = {}\n%second = {}", call("sin"), call("cos")))
}

/// Writes a body for `modf`. The fraction has the operand's sign even where it is zero, as it is for an infinity.
fn fraction_and_whole(float: &IrType) -> String {
    let suffix = float.mangled();
    let lines = format!(
        "%second = call {float} @llvm.trunc.{suffix}({float} %a)
         %rest = fsub {float} %a, %second
         %is.whole = fcmp oeq {float} %a, %second
         %size = select i1 %is.whole, {float} 0.0, {float} %rest
         %first = call {float} @llvm.copysign.{suffix}({float} %size, {float} %a)"
    );
    pair(float, &lines)
}

struct Substitutes;

fn is_expanded(operation: &Operation) -> bool {
    operation.name.strip_prefix("llvm.").is_some_and(|name| EXPANDED.contains(&ir::without_types(name)))
}

impl Rules for Substitutes {
    fn covers(&self, operation: &Operation) -> bool {
        let fits = |ty: &IrType| !matches!(operation::scalar(ty), IrType::Int(33..));
        let has_function = IN_LIBDEVICE.contains(&operation.verb()) || rounding(operation.verb()).is_some();
        is_expanded(operation)
            || (MathIntrinsics.covers(operation) && operation.operands.iter().all(fits) && has_function)
    }

    /// An approximate `tanh` asks for `tanh.approx`, which is back-ported like any other instruction.
    fn exempts(&self, operation: &Operation) -> bool {
        operation.verb() == "tanh" && operation.may_approximate() && operation.scalars().all(|ty| *ty != IrType::DOUBLE)
    }

    /// Some back ends expand `ldexp` and `frexp` by themselves, and get that wrong for 16-bit types.
    fn needs_running(&self, operation: &Operation) -> bool {
        matches!(operation.verb(), "ldexp" | "frexp")
    }

    /// Writes a call of libdevice or of a rounding intrinsic. 16-bit values are computed as `float`.
    fn rewrite(&self, operation: &Operation, _: Sm) -> Option<String> {
        let (verb, result) = (operation.verb(), &operation.result);
        match verb {
            "sincos" => return Some(sine_and_cosine(&operation.operands[0])),
            "modf" => return Some(fraction_and_whole(&operation.operands[0])),
            _ if is_expanded(operation) => return None,
            _ => {}
        }
        let working = if operation.operands[0] == IrType::DOUBLE { IrType::DOUBLE } else { IrType::FLOAT };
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
            None => format!("__nv_{verb}{}", if working == IrType::FLOAT { "f" } else { "" }),
        };
        let narrow = if matches!(result, IrType::Int(_)) { "fptosi" } else { cast(&working, result) };
        lines.push(format!("%wide = call {working} @{function}({})", arguments.join(", ")));
        lines.push(format!("%result = {narrow} {working} %wide to {result}\nret {result} %result"));
        Some(lines.join("\n"))
    }
}

fn substitute(job: &mut Job) -> Result<(), String> {
    operation::repair(job, &Substitutes)?;
    let is_called = |function: Value| function.is_declaration() && function.name().starts_with("__nv_");
    job.report.needs_libdevice = !job.report.findings.is_empty() && job.module.functions().into_iter().any(is_called);
    Ok(())
}

pub fn may_refuse(instruction: Value) -> bool {
    instruction.callee().is_some()
        && Operation::of(instruction).is_some_and(|operation| MathIntrinsics.covers(&operation))
}

fn refuse(job: &mut Job) -> Result<(), String> {
    for Fault { instruction, operation, .. } in operation::faults(job, &MathIntrinsics)? {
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
