//! Gives a source line to the findings that name only a function.

use crate::base::finding::{Finding, Place};
use crate::languages::ir::{Function, Module, Op};
use std::collections::{BTreeSet, HashSet, VecDeque};

/// `ir` is the module as the host's compiler wrote it, with line tables.
pub fn complete(findings: BTreeSet<Finding>, ir: &str) -> BTreeSet<Finding> {
    let lacks_line = |found: &Finding| found.place.line.is_none() && !found.place.function.is_empty();
    let Some(Ok(module)) = findings.iter().any(lacks_line).then(|| Module::parse(ir)) else { return findings };
    let complete = |found: Finding| {
        let line = found.place.line.or_else(|| line_of(&module, &found.place.function));
        Finding { place: Place { line, ..found.place }, ..found }
    };
    findings.into_iter().map(complete).collect()
}

/// The line of the function's definition. A function without one, such as `atomicAdd`, gets that of its nearest call.
fn line_of(module: &Module, function: &str) -> Option<String> {
    let (mut pending, mut seen) = (VecDeque::from([function]), HashSet::new());
    let mut found = module.metadata.source_line(&module.functions.get(function)?.metadata);
    while found.is_none() {
        let callee = pending.pop_front()?;
        for caller @ Function { name, .. } in module.functions.values() {
            let instructions = caller.body.iter().flatten().flat_map(|body| body.instructions());
            for call in instructions.filter(|it| matches!(&it.op, Op::Call(call) if call.name() == Some(callee))) {
                found = found.or_else(|| module.metadata.source_line(&call.metadata));
                pending.extend(seen.insert(name).then_some(&**name));
            }
        }
    }
    found.map(|(file, line)| format!("{file}:{line}"))
}
