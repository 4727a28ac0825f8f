//! A variable with no `align`. LLVM reads it at its preferred alignment, and a back end declares it at its type's.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::{pointer, probe};
use crate::base::finding::Outcome;

pub const REPAIR: Repair = Repair {
    code: "variable-alignment",
    summary: "A variable with no `align` is declared less aligned than the optimiser takes it to be",
    stages: &[Stage::Late],
    run,
};

/// A probe with a variable of more than 16 bytes, for which LLVM prefers an alignment of 16.
const UNSTATED: &str = "@probe = addrspace(1) global [3 x double] undef";

fn run(job: &mut Job) -> Result<(), String> {
    for variable in job.module.variables() {
        let name = variable.name();
        if variable.initialiser().is_none() || variable.declared_alignment().is_some() || name.starts_with("llvm.") {
            continue;
        }
        let (assumed, declared) = (job.layout.variable_alignment(variable), job.layout.alignment(variable.held_type()));
        if u64::from(assumed) <= declared || probe::emits(job.module, UNSTATED.to_owned(), ".align 16")? {
            continue;
        }
        // The back end may also merge neighbouring accesses, which the IR does not show yet.
        let is_relied_on = pointer::final_users(variable).iter().any(|it| u64::from(it.access_alignment()) > declared);
        let cause =
            format!("LLVM takes `{name}` to be aligned to {assumed} bytes, and the back end declares {declared}");
        job.found_in_module(if is_relied_on { Outcome::Repaired } else { Outcome::Precaution }, cause);
        variable.set_alignment(assumed);
    }
    Ok(())
}
