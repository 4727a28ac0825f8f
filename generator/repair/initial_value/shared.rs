//! Shared variables with an initial value. PTX has none there, so each kernel that reaches one stores it first.

use super::holds;
use crate::finding::Outcome;
use crate::llvm::{Builder, Value};
use crate::repair::support::job::Job;
use crate::spec::Space;
use indexmap::IndexSet;
use std::collections::HashMap;

const BARRIER: &str = "call void asm sideeffect \"bar.sync 0;\", \"~{memory}\"() convergent\nret void";

/// Front ends write `zeroinitializer` for shared memory, and mean nothing by it.
fn initial_value(variable: Value) -> Option<Value> {
    let is_shared = variable.ty().address_space() == Some(Space::Shared.number());
    variable.initialiser().filter(|initial| is_shared && holds(*initial, &is_nonzero))
}

fn is_nonzero(constant: Value) -> bool {
    let is_leaf = constant.is_function() || constant.is_global_variable() || constant.references().is_empty();
    is_leaf && !constant.is_zero() && !constant.is_undefined()
}

/// Those that name it, and all that call or name one of those.
fn functions_reaching(variable: Value) -> Vec<Value> {
    let (mut reaching, mut next) = (IndexSet::from([variable]), 0);
    while let Some(&value) = reaching.get_index(next) {
        let holders = value.users().into_iter().map(|user| user.function().unwrap_or(user));
        reaching.extend(holders);
        next += 1;
    }
    reaching.into_iter().filter(|value| value.is_function()).collect()
}

/// A device function through which a kernel that cannot be seen here could read the initial value.
pub fn foreign_entry<'c>(job: &Job<'_, 'c>, variable: Value<'c>) -> Option<Value<'c>> {
    initial_value(variable)?;
    let kernels = job.module.kernels();
    let is_open = |function: &Value| function.is_exported() || function.is_address_taken();
    functions_reaching(variable).into_iter().find(|function| !kernels.contains(function) && is_open(function))
}

/// Every thread stores the whole value, so that the code suits a block of any shape. One barrier follows.
pub fn store_at_start(job: &mut Job) -> Result<(), String> {
    let mut barriers = HashMap::new();
    for variable in job.module.variables() {
        let Some(initial) = initial_value(variable).filter(|_| foreign_entry(job, variable).is_none()) else {
            continue;
        };
        let (name, ty, alignment) = (variable.name(), initial.ty(), job.layout.variable_alignment(variable));
        let source = job.module.declare_variable(&format!("{name}_initial"), ty, Space::Global.number());
        source.set_initialiser(initial);
        source.set_alignment(alignment);
        source.hide();
        variable.set_initialiser(ty.undefined());
        variable.make_writable();
        let kernels = job.module.kernels();
        for kernel in functions_reaching(variable).into_iter().filter(|function| kernels.contains(function)) {
            let helper = job.helper("void", &[""; 0], BARRIER)?;
            let barrier =
                *barriers.entry(kernel).or_insert_with(|| Builder::before(kernel.instructions()[0]).call(helper, &[]));
            Builder::before(barrier).copy_memory(
                (variable, alignment),
                (source, alignment),
                job.layout.stored_size(ty),
            );
            let cause = format!("`{name}` has an initial value, which shared memory cannot have");
            job.found(Outcome::Repaired, kernel, cause);
        }
    }
    Ok(())
}
