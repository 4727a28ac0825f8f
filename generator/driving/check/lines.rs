//! Gives each finding in a function a line of the user's source.

use crate::base::finding::{Finding, Place};
use crate::languages::ir::{Attachments, Function, Module, Op};
use std::collections::{BTreeSet, HashSet, VecDeque};

/// `ir` is the module as the host's compiler wrote it, with line tables.
pub fn complete(findings: BTreeSet<Finding>, ir: &str) -> BTreeSet<Finding> {
    let is_in_function = |found: &Finding| !found.place.function.is_empty();
    let Some(Ok(module)) = findings.iter().any(is_in_function).then(|| Module::parse(ir)) else { return findings };
    let complete = |found: Finding| {
        let Place { function, line } = found.place;
        let line = match line {
            Some(line) => Some(before_inlining(&module, &function, &line).unwrap_or(line)),
            None => line_of(&module, &function),
        };
        Finding { place: Place { function, line }, ..found }
    };
    findings.into_iter().map(complete).collect()
}

/// The line in the function's own file from which the front end has inlined `line`, as rustc does `core`'s atomics.
fn before_inlining(module: &Module, function: &str, line: &str) -> Option<String> {
    let (function, table) = (module.functions.get(function)?, &module.metadata);
    let (home, _) = table.source_line(&function.metadata)?;
    let mut instructions = function.body.iter().flatten().flat_map(|body| body.instructions());
    let is_line = |(file, number): (&str, u32)| format!("{file}:{number}") == line;
    let innermost = instructions.find(|it| table.source_line(&it.metadata).is_some_and(is_line))?.metadata.get("dbg");
    std::iter::successors(innermost, |location| table.field(location, "inlinedAt")).find_map(|location| {
        let attached = Attachments(vec![("dbg".into(), location.clone())]);
        let (file, number) = table.source_line(&attached)?;
        (file == home).then(|| format!("{file}:{number}"))
    })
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
