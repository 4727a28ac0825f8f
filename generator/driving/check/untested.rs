//! What validation could not run, as findings, so that it is never taken for right.

use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::lower::{Job, MachineCoverage, Trace, codes};
use crate::execution::validate::Coverage;
use itertools::Itertools;

/// One finding for each function that was compared on no input, as PTX or as machine code. A module that is refused
/// has none.
pub fn findings(job: &Job, trace: &Trace) -> Vec<Finding> {
    if trace.refusals().next().is_some() {
        return Vec::new();
    }
    let finding = |(name, reason): (&str, &str)| {
        // A module that cannot be run at all is listed under its own name.
        let place = if name == job.name { Place::default() } else { Place::function(name) };
        codes::UNTESTED.finding(Outcome::Untested, place, format!("validation is inconclusive: {reason}"))
    };
    functions(trace.coverage.as_ref(), trace.machine_coverage.as_ref()).map(finding).collect()
}

/// Each function that is untested, with the reason. Machine code of which none can be run, such as Pascal's, says
/// nothing about the module, and is only counted.
pub fn functions<'a>(
    ptx: Option<&'a Coverage>,
    machine_code: Option<&'a MachineCoverage>,
) -> impl Iterator<Item = (&'a str, &'a str)> {
    let attempted = machine_code.filter(|coverage| coverage.not_run.is_none()).map(|coverage| &coverage.kernels);
    ptx.into_iter().chain(attempted).flat_map(Coverage::inconclusive).unique_by(|(name, _)| *name)
}
