//! Finds what a back end fails on, by compiling less and less of the module in forks of the worker.

use crate::base::finding::Place;
use crate::rewriting::llvm::{self, Builder, LoadedModule, Opcode, Value};

/// Returns the place at which the back end fails, and words that complete "at …". Returns `None` if no single part of
/// the module is to blame.
pub fn find(module: &LoadedModule) -> Option<(Place, String)> {
    let fails_after = |change: &dyn Fn()| {
        let compile = |_: &()| {
            change();
            module.emit_ptx().ok().map(|_| String::new())
        };
        llvm::map_in_subprocess(&[()], None, compile).is_ok_and(|compiled| compiled[0].is_none())
    };
    if fails_after(&|| keep_functions(module, &[])) {
        let variables = Vec::from_iter(module.variables().into_iter().filter(|it| it.initialiser().is_some()));
        let variable = bisect(&variables, |kept| {
            fails_after(&|| {
                keep_functions(module, &[]);
                variables.iter().filter(|it| !kept.contains(it)).for_each(|it| clear(*it));
            })
        })?;
        return Some((Place::default(), format!("the variable `{}`", variable.name())));
    }
    let function = bisect(&module.definitions(), |kept| fails_after(&|| keep_functions(module, kept)))?;
    let instructions = Vec::from_iter(function.instructions().into_iter().filter(|it| can_be_removed(*it)));
    // The back end fails for as long as the culprit is among the instructions that are left.
    let counts = Vec::from_iter(1..=instructions.len());
    let position = counts.partition_point(|count| {
        fails_after(&|| {
            keep_functions(module, &[function]);
            instructions[..*count].iter().for_each(|instruction| remove(*instruction));
        })
    });
    Some(match instructions.get(position) {
        Some(culprit) => {
            let text = culprit.to_text();
            (Place::of(*culprit), format!("`{}`", text.split(", !").next().unwrap_or(&text).trim()))
        }
        None => (Place::of(function), "its parameters, its result or its branches".to_owned()),
    })
}

/// Finds the one suspect with which the back end fails even when the others are removed.
fn bisect<'c>(mut suspects: &[Value<'c>], fails_with: impl Fn(&[Value<'c>]) -> bool) -> Option<Value<'c>> {
    while suspects.len() > 1 {
        let halves: [&[Value]; 2] = suspects.split_at(suspects.len() / 2).into();
        suspects = halves.into_iter().find(|half| fails_with(half))?;
    }
    suspects.first().copied()
}

fn clear(variable: Value) {
    variable.initialiser().into_iter().for_each(|initial| variable.set_initialiser(initial.ty().zero()));
}

fn keep_functions(module: &LoadedModule, kept: &[Value]) {
    let others = Vec::from_iter(module.definitions().into_iter().filter(|function| !kept.contains(function)));
    for instruction in others.iter().flat_map(|function| function.instructions()) {
        if instruction.next().is_none() {
            Builder::before(instruction).unreachable();
        }
        instruction.erase();
    }
    others.into_iter().for_each(Value::delete_if_unused);
}

fn can_be_removed(instruction: Value) -> bool {
    instruction.next().is_some() && instruction.opcode() != Some(Opcode::PHI)
}

/// Erases an instruction, and gives its users a value that the back end cannot fold.
fn remove(instruction: Value) {
    if !instruction.users().is_empty() {
        let ty = instruction.ty();
        let unknown = Builder::before(instruction).load(ty, ty.generic_pointer().zero());
        unknown.set_access(unknown.access_alignment(), true);
        instruction.replace_uses(unknown);
    }
    instruction.erase();
}
