//! Takes a user's module to PTX that is right, or to a refusal.
//!
//! `stages` has the steps of one attempt, `checks` what its PTX must pass, and `ladder` which attempt follows a
//! failure.

mod archive;
mod assembly;
mod back_end;
mod backport;
mod checks;
pub mod codes;
mod contract;
mod evasion;
mod foreign;
mod front_end;
mod interface;
mod job;
mod ladder;
mod libraries;
mod lowering;
mod machine_code;
mod meaning;
mod one_call;
mod read;
mod remedies;
mod repairs;
mod reverts;
mod shims;
mod stages;
mod trace;
mod undefined;
mod validation;
mod warnings;

#[cfg(test)]
mod tests;

pub use back_end::{BackEnd, Contraction};
pub use foreign::{ForeignPtx, validate};
pub use front_end::{Build, FrontEnd, compile_source, host_context, rejection, rejects_source, source_error};
pub use job::{Assembly, DEFAULT_PASSES, DEFAULT_PTXAS_LEVEL, Emit, Input, Job, Lowered, Validate};
pub use machine_code::MachineCoverage;
pub use one_call::compile_one_call;
pub use reverts::{pipeline as reverted_pipeline, recipe, spell_out};
pub use shims::preload;
pub use trace::Trace;

use crate::base::error::{Error, Result};
use crate::base::text;
use crate::driving::toolchain::Toolbox;
use crate::shims::dispatch::Context;
use lowering::Lowering;

/// Lowers one module in one context. The trace comes with a refusal too.
pub fn lower(toolbox: &Toolbox, context: &Context, job: &Job) -> (Result<Lowered>, Trace) {
    let mut trace = Trace::default();
    let lowered = match job.back_end {
        Some(back_end) => run_back_end(toolbox, context, job, back_end, &mut trace),
        None => run(toolbox, context, job, &mut trace),
    };
    let lowered = match lowered {
        Err(error) if error.is_refusal() => {
            trace.explain(&error);
            let reasons = text::indent(&error.to_string(), "  ");
            Err(Error::refusal(format!("{} is refused for {context}\n{reasons}", job.name)))
        }
        other => other,
    };
    (lowered, trace)
}

/// A back end is not told whether a link follows. A module is taken for a whole program, which can be validated further,
/// unless it leaves something undefined.
fn run_back_end(
    toolbox: &Toolbox,
    context: &Context,
    job: &Job,
    back_end: &BackEnd,
    trace: &mut Trace,
) -> Result<Lowered> {
    let (context, job) = (back_end.context(toolbox, context)?, back_end.job(job));
    let lowered = run(toolbox, &context, &job, trace);
    if !trace.needs_link() || job.relocatable || job.emit == Emit::Cubin {
        return lowered;
    }
    *trace = Trace::default();
    run(toolbox, &context, &Job { relocatable: true, ..job }, trace)
}

fn run(toolbox: &Toolbox, context: &Context, job: &Job, trace: &mut Trace) -> Result<Lowered> {
    let compiled = front_end::compile(toolbox, context, job, trace)?;
    let job = Job { source: compiled.as_ref().map_or(job.source, String::as_bytes), ..*job };
    let recipe = reverts::recipe(toolbox, context, &job)?;
    ladder::climb(&Lowering::new(toolbox, &context.with_usable_optimiser(), &job, &recipe), trace)
}
