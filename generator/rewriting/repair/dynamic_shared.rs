//! External shared arrays of no size. All start at the launch's dynamic shared memory, and LLVM takes them to be
//! separate objects, so they become one variable before the optimiser runs.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::pointer;
use crate::base::finding::Outcome;
use crate::languages::Space;
use crate::rewriting::llvm::Value;
use std::collections::HashSet;

pub const REPAIR: Repair = Repair {
    code: "dynamic-shared-alias",
    summary: "Two external shared arrays are one memory, and the optimiser takes them to be separate",
    stages: &[Stage::Early],
    run,
};

fn functions_using(variable: Value) -> HashSet<Value> {
    pointer::final_users(variable).into_iter().filter_map(Value::function).collect()
}

fn run(job: &mut Job) -> Result<(), String> {
    let is_dynamic = |variable: &Value| {
        variable.ty().address_space() == Some(Space::Shared.number())
            && variable.initialiser().is_none()
            && variable.held_type().length().is_some()
            && job.layout.size(variable.held_type()) == 0
            && !variable.users().is_empty()
    };
    let arrays = Vec::from_iter(job.module.variables().into_iter().filter(is_dynamic));
    let [kept, ref others @ ..] = arrays[..] else { return Ok(()) };
    for &other in others {
        let cause =
            format!("`{}` and `{}` are one memory, and LLVM takes them to be separate", kept.name(), other.name());
        let are_together = !functions_using(kept).is_disjoint(&functions_using(other));
        job.found_in_module(if are_together { Outcome::Repaired } else { Outcome::Precaution }, cause);
        kept.set_alignment(job.layout.variable_alignment(kept).max(job.layout.variable_alignment(other)));
        if !other.is_read_only_variable() {
            kept.make_writable();
        }
        other.replace_variable(kept);
    }
    Ok(())
}
