//! The outcome of `ptxshim lower`, as JSON and for `--explain`.

use super::{check, validation};
use crate::api::{Lowered, Report};
use crate::base::finding::{Finding, Outcome};
use crate::base::text;
use crate::driving::lower::codes;
use serde_json::json;

/// `lowered` is `None` after a refusal. `has_output` puts the module's text into the report.
pub fn json(lowered: Option<&Lowered>, report: &Report, has_output: bool) -> serde_json::Value {
    json!({
        "refused": lowered.is_none(),
        "output": if has_output { lowered.map(Lowered::text) } else { None },
        "notes": lowered.map_or(&[][..], |lowered| &lowered.notes),
        "findings": Vec::from_iter(report.findings.iter().map(check::finding_json)),
        "downgraded": report.downgraded,
        "validation": report.coverage.as_ref().map(|it| validation::json(it, report.machine_coverage.as_ref())),
    })
}

/// A line for each thing that was done to the module.
pub fn explanation(Lowered { reverts, report, .. }: &Lowered) -> Vec<String> {
    let explain = |finding: &Finding| match finding.outcome {
        Outcome::Warning if finding.code == codes::DOWNGRADED.name => {
            let constructs = itertools::join(&report.downgraded, ", ");
            Some(format!("downgraded: {finding}\n{}", text::indent(&constructs, "  ")).trim_end().to_owned())
        }
        Outcome::Warning if finding.code == codes::LINE_TABLES_DEBUG.name => Some(format!("repaired: {finding}")),
        Outcome::Warning | Outcome::Untested => None,
        Outcome::Repaired => Some(format!("repaired: {finding}")),
        Outcome::Precaution | Outcome::Refused => Some(format!("precaution: {finding}")),
    };
    reverts.iter().map(|name| format!("revert: {name}")).chain(report.findings.iter().filter_map(explain)).collect()
}
