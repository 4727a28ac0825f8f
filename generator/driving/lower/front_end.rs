//! Has a host compile a source file to the LLVM IR that is then lowered.

use super::job::Job;
use super::trace::{Trace, refuse_any};
use crate::base::error::{Error, Result};
use crate::base::finding::Finding;
use crate::driving::toolchain::Toolbox;
use crate::shims::dispatch::Context;
use crate::shims::spec::HostSpec;

/// A host whose source files `lower` takes.
pub trait FrontEnd: HostSpec {
    /// The job's source as a module that is not yet optimised, and each reason to refuse it.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)>;
}

/// Compiles the job's source to LLVM IR, or returns `None` if it is LLVM IR already.
pub(super) fn compile(toolbox: &Toolbox, context: &Context, job: &Job, trace: &mut Trace) -> Result<Option<String>> {
    if let Some(why) = job.why_incompatible(context) {
        return Err(Error::new(format!("{} cannot be lowered with `{}`: {why}", job.name, context.toolchain.name)));
    }
    let Some(front_end) = job.front_end else { return Ok(None) };
    let (ir, refusals) = front_end.compile(toolbox, context, job)?;
    let reasons = refusals.iter().map(Finding::to_string).collect();
    trace.findings.extend(refusals);
    refuse_any(reasons).map(|()| Some(ir))
}
