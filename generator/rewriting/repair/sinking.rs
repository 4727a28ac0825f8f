//! Matrix instructions, which a back end may move into the only branch that uses their result.

use super::support::job::Job;
use super::support::probe;
use crate::base::finding::Outcome;
use crate::rewriting::conservative;
use crate::rewriting::llvm::{Opcode, Value};
use indexmap::IndexSet;

pub fn run(job: &mut Job) -> Result<(), String> {
    let is_matrix =
        |function: &Value| ["llvm.nvvm.mma.", "llvm.nvvm.wmma."].iter().any(|it| function.name().starts_with(it));
    let layout = job.layout.clone();
    for call in job.module.functions().into_iter().filter(is_matrix).flat_map(Value::calls) {
        if is_used_only_elsewhere(call) && is_sunk(job, call)? {
            // This is a precaution, since it is not known here whether the call would have moved, or whether the branch
            // divides a warp.
            job.found(Outcome::Precaution, call, "the back end may move a matrix instruction into a branch");
            conservative::keep_in_block(job.module, &layout, call)?;
        }
    }
    Ok(())
}

/// Whether a call's result leaves its block, and no store in the block holds the call back.
fn is_used_only_elsewhere(call: Value) -> bool {
    let (mut reached, mut next, mut leaves) = (IndexSet::<Value>::from_iter(call.users()), 0, false);
    while let Some(&user) = reached.get_index(next) {
        match user.opcode() {
            _ if user.block() != call.block() => leaves = true,
            Some(Opcode::STORE) => return false,
            Some(Opcode::PHI) => {}
            _ => reached.extend(user.users()),
        }
        next += 1;
    }
    leaves
}

fn is_sunk(job: &Job, call: Value) -> Result<bool, String> {
    let (ty, name, arguments) = (call.ty(), call.callee().map(Value::name).unwrap_or_default(), call.arguments());
    let (mut loads, mut passed) = (String::new(), Vec::new());
    for (index, argument) in arguments.iter().enumerate() {
        loads += &format!("%in{index} = load volatile {}, ptr %memory\n", argument.ty());
        passed.push(format!("{} {}", argument.ty(), argument.integer_literal().unwrap_or(format!("%in{index}"))));
    }
    let (types, passed) = (itertools::join(arguments.iter().map(|argument| argument.ty()), ", "), passed.join(", "));
    let text = format!(
        "declare {ty} @{name}({types})
         define void @probe(ptr %memory, i1 %keeps) {{
           {loads}%result = call {ty} @{name}({passed}) convergent
           br i1 %keeps, label %keep, label %done
         keep:
           store {ty} %result, ptr %memory
           br label %done
         done:
           ret void
         }}"
    );
    let code = probe::opcodes(job.module, &[text])?.pop().flatten().unwrap_or_default();
    Ok(code.iter().skip_while(|opcode| !opcode.has("bra")).any(|opcode| opcode.has_any(&["mma", "wmma"])))
}
