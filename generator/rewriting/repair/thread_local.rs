//! `thread_local` variables. A back end ignores the keyword, so all threads would share one copy.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::pointer;
use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Opcode, Value};

pub const REPAIR: Repair = Repair {
    code: "thread-local",
    summary: "All threads would share a `thread_local` variable",
    stages: &[Stage::Late],
    run,
};

/// Whether a user of an address may write through it, or lets the address escape.
fn may_write(user: &Value) -> bool {
    match user.opcode() {
        Some(Opcode::LOAD) | None => false,
        Some(_) => user.is_instruction() || !user.users().is_empty(),
    }
}

fn run(job: &mut Job) -> Result<(), String> {
    for variable in job.module.variables().into_iter().filter(|variable| variable.is_thread_local()) {
        let is_lookup = |user: &Value| user.called_intrinsic().as_deref() == Some("threadlocal.address");
        variable.users().into_iter().filter(is_lookup).for_each(|lookup| lookup.replace_with(variable));
        let name = variable.name();
        match pointer::final_users(variable).into_iter().find(may_write) {
            Some(writer) if !variable.is_read_only_variable() => {
                let cause =
                    format!("`{name}` is `thread_local`, and PTX has no variable of which each thread has a copy");
                let way_out = "make it an `alloca` of the kernel, and pass its address";
                job.found(Outcome::Refused, writer, format!("{cause}; {way_out}"));
            }
            _ => {
                variable.share_among_threads();
                job.found_in_module(Outcome::Precaution, format!("all threads share `{name}`, which none changes"));
            }
        }
    }
    Ok(())
}
