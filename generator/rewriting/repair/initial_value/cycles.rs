//! Variables whose initial values name each other, which a back end cannot put in order.

use crate::base::finding::Outcome;
use crate::rewriting::llvm::Value;
use crate::rewriting::repair::support::job::Job;
use crate::rewriting::repair::support::probe;
use crate::rewriting::repair::symbols;
use std::collections::HashSet;

const CYCLE: &str = "@probe = addrspace(1) global ptr addrspace(1) @probe";

/// Returns enough variables that each cycle of initial values passes through one of them.
fn cycle_heads(variables: Vec<Value>) -> Vec<Value> {
    let (mut heads, mut open, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    // This depth-first search does not recurse, since a linked list can be long.
    let mut pending = Vec::from_iter(variables.into_iter().map(|variable| (variable, false)));
    while let Some((value, is_done)) = pending.pop() {
        if is_done {
            open.remove(&value);
        } else if open.contains(&value) {
            heads.extend((!heads.contains(&value)).then_some(value));
        } else if !value.is_function() && (!value.is_global_variable() || seen.insert(value)) {
            if value.is_global_variable() {
                open.insert(value);
                pending.push((value, true));
            }
            pending.extend(value.references().into_iter().map(|part| (part, false)));
        }
    }
    heads
}

/// Breaks each cycle with an `.extern` declaration. That is PTX's only way to name a variable before its definition,
/// and it needs the variable to be exported.
pub fn break_up(job: &mut Job) -> Result<(), String> {
    let heads = cycle_heads(job.module.variables());
    if heads.is_empty() || probe::compile(job.module, &[CYCLE.to_owned()])?[0].is_some() {
        return Ok(());
    }
    for variable in heads {
        let (name, space) = (variable.name(), variable.ty().address_space().unwrap_or_default());
        let cause = format!("the initial value of `{name}` leads back to it, which aborts the back end");
        job.found_in_module(Outcome::Repaired, cause);
        if !variable.is_exported() {
            job.report
                .notes
                .push(format!("`{name}` is exported, since PTX allows a cycle of initial values only then"));
            variable.set_name(if name.is_empty() { "cycle" } else { &name });
            variable.export();
            symbols::respell(job, variable)?;
        }
        // LLVM takes this for another name, and writes it to the PTX without its first byte.
        let (same_symbol, ty) = (format!("\u{1}{}", variable.name()), variable.initialised_type());
        let declaration = job.module.declare_variable(&same_symbol, ty.expect("it names a variable"), space);
        declaration.set_alignment(job.layout.variable_alignment(variable));
        variable.replace_uses(declaration);
        job.report.declared_early.push(variable.name());
    }
    Ok(())
}
