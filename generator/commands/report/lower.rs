//! The outcome of `ptxshim lower`, as JSON and for `--explain`.

use super::{check, validation};
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome};
use crate::base::text;
use crate::commands::check::untested;
use crate::driving::lower::{Job, Lowered, Trace, codes};
use serde_json::json;

/// `has_output` puts the module's text into the report.
pub fn json(job: &Job, lowered: &Result<Lowered>, trace: &Trace, has_output: bool) -> serde_json::Value {
    let lowered = lowered.as_ref().ok();
    json!({
        "refused": lowered.is_none(),
        "output": lowered.filter(|_| has_output).map(Lowered::text),
        "notes": lowered.map_or(&[][..], |lowered| &lowered.notes),
        "findings": Vec::from_iter(trace.findings.iter().chain(&untested::findings(job, trace)).map(check::finding_json)),
        "downgraded": trace.downgraded,
        "validation": trace.coverage.as_ref().map(validation::json),
    })
}

/// A line for each thing that was done to the module.
pub fn explanation(reverts: &[String], trace: &Trace) -> Vec<String> {
    let explain = |finding: &Finding| match finding.outcome {
        Outcome::Warning if finding.code == codes::DOWNGRADED.name => {
            let constructs = itertools::join(&trace.downgraded, ", ");
            Some(format!("downgraded: {finding}\n{}", text::indent(&constructs, "  ")).trim_end().to_owned())
        }
        Outcome::Warning if finding.code == codes::LINE_TABLES_DEBUG.name => Some(format!("repaired: {finding}")),
        Outcome::Warning | Outcome::Untested => None,
        Outcome::Repaired => Some(format!("repaired: {finding}")),
        Outcome::Precaution | Outcome::Refused => Some(format!("precaution: {finding}")),
    };
    reverts.iter().map(|name| format!("revert: {name}")).chain(trace.findings.iter().filter_map(explain)).collect()
}
