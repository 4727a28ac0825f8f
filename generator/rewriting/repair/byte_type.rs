//! Byte types such as `b64`, which a back end that parses them may crash on or pass wrongly. After the optimiser they
//! mean no more than integers, so they are respelt as for an older LLVM.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::ir;
use crate::rewriting::downgrade::{self, Reader};
use crate::rewriting::llvm::Value;

pub const REPAIR: Repair = Repair {
    code: "byte-type",
    summary: "A byte type crashes the back end, or is passed differently at the two ends of a call",
    stages: &[Stage::Late],
    run,
};

const BYTES_TO_POINTER: &str = "define b32 @load(ptr %holder) noinline {
  %bytes = load b64, ptr %holder
  %pointer = bitcast b64 %bytes to ptr
  %value = load b32, ptr %pointer
  ret b32 %value
}
define ptx_kernel void @probe(ptr %out, ptr %in) {
  %value = call b32 @load(ptr %in)
  store b32 %value, ptr %out
  ret void
}";

/// An LLVM that reads everything but byte types.
struct WithoutBytes;

impl Reader for WithoutBytes {
    fn parse_error(&self, _: &str) -> Option<(usize, usize)> {
        None
    }

    fn accepts(&self, module: &str) -> bool {
        !ir::lex(module).any(|token| token.text == "b8")
    }

    fn knows(&self, _: &str, _: &str) -> bool {
        true
    }
}

fn run(job: &mut Job) -> Result<(), String> {
    let has_bytes = |value: &Value| value.ty().holds_bytes() || value.operands().iter().any(|it| it.ty().holds_bytes());
    let is_passed = |function: &Value| function.signature().iter().any(|ty| ty.holds_bytes());
    let is_used = job.module.instructions().iter().any(has_bytes)
        || job.module.functions().iter().any(is_passed)
        || job.module.variables().iter().any(|variable| variable.held_type().holds_bytes());
    if !is_used || probe::compile(job.module, &[BYTES_TO_POINTER.to_owned()])?[0].is_some() {
        return Ok(());
    }
    job.found_in_module(Outcome::Precaution, "the back end mishandles byte types".to_owned());
    *job.module = job.module.sibling(&downgrade::downgrade(job.module.to_text(), &WithoutBytes).text)?;
    Ok(())
}
