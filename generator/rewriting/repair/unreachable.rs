//! PTX has no `unreachable`: such a block runs on into whichever is placed next. ptxas believes that edge, and can then
//! let a warp reconverge after a barrier instead of before it, which breaks the barrier on GPUs before Volta.

use super::convergent;
use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Opcode, Value};

pub const REPAIR: Repair = Repair {
    code: "unreachable-falls-through",
    summary: "A block that never returns runs on into the next, so that ptxas may stretch a divergent region over a barrier",
    stages: &[Stage::Late],
    run,
};

const EXIT: &str = "call void asm sideeffect \"exit;\", \"\"() nounwind\nret void";

fn never_returns(call: Value) -> bool {
    call.callee().is_some_and(|callee| call.has_attribute("noreturn") || callee.has_attribute("noreturn"))
}

fn is_exit(call: Value) -> bool {
    call.callee().is_some_and(|callee| {
        callee.name() == "llvm.nvvm.exit" || callee.inline_assembly().is_some_and(|assembly| assembly.code == b"exit;")
    })
}

/// Whether an `unreachable` is alone in a switch's default block. Such a block is never emitted, and lets the switch
/// omit its range check.
fn is_impossible_default(unreachable: Value) -> bool {
    let is_default =
        |block: Value, user: Value| user.opcode() == Some(Opcode::SWITCH) && !user.operands()[2..].contains(&block);
    unreachable.previous().is_none()
        && unreachable.block().is_some_and(|block| block.users().into_iter().all(|user| is_default(block, user)))
}

/// Writes a probe that ends a block as this one does, if control cannot reach the instruction.
fn dead_end(instruction: Value) -> Option<String> {
    let previous = instruction.previous();
    let end = match instruction.opcode()? {
        _ if is_exit(instruction) || previous.is_some_and(is_exit) => return None,
        Opcode::UNREACHABLE if !is_impossible_default(instruction) => "unreachable",
        Opcode::RET | Opcode::UNREACHABLE => return None,
        _ => previous.is_some_and(never_returns).then_some("ret void")?,
    };
    let cause = match previous.filter(|call| never_returns(*call)).and_then(Value::callee) {
        Some(callee) if callee.name() == "llvm.trap" => "call void @llvm.trap()",
        Some(_) => "call void @fail()",
        None => "store volatile i32 0, ptr %out",
    };
    Some(format!(
        "declare void @llvm.trap()\ndeclare void @fail() noreturn\ndefine void @probe(ptr %out) {{\n{cause}\n{end}\n}}"
    ))
}

fn run(job: &mut Job) -> Result<(), String> {
    let (ends, probes): (Vec<Value>, Vec<String>) =
        job.module.instructions().into_iter().filter_map(|end| Some((end, dead_end(end)?))).unzip();
    let is_at_risk = job.request.sm.number < 70 && !ends.is_empty() && !convergent::operations(job.module).is_empty();
    for (end, ptx) in ends.into_iter().zip(probe::compile(job.module, &probes)?) {
        if !ptx.is_some_and(|ptx| ptx.contains("exit;")) {
            let outcome = if is_at_risk { Outcome::Repaired } else { Outcome::Precaution };
            job.found(outcome, end, "a block that never returns falls through into the next one");
            Builder::before(end).call(job.helper("void", &[""; 0], EXIT)?, &[]);
        }
    }
    Ok(())
}
