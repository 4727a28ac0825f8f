//! What validation could not run, as findings, so that it is never taken for right.

use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::lower::{Job, Trace, codes};

/// One finding for each function that was compared on no input. A module that is refused has none.
pub fn findings(job: &Job, trace: &Trace) -> Vec<Finding> {
    if trace.refusals().next().is_some() {
        return Vec::new();
    }
    let finding = |(name, reason): (&str, &str)| {
        // A module that cannot be run at all is listed under its own name.
        let place = if name == job.name { Place::default() } else { Place::function(name) };
        codes::UNTESTED.finding(Outcome::Untested, place, format!("validation is inconclusive: {reason}"))
    };
    trace.coverage.iter().flat_map(|coverage| coverage.inconclusive()).map(finding).collect()
}
