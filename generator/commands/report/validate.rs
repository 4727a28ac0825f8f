//! The outcome of `ptxshim validate`, for people and as JSON.

use super::style::{BAD, BOLD, GOOD, WARNING};
use super::{check, validation};
use crate::api::Validated;
use crate::base::finding::{Finding, Outcome, Place};
use crate::base::text;
use serde_json::json;

pub fn json(validated: &Validated) -> serde_json::Value {
    let report = &validated.report;
    json!({
        "passed": validated.passed(),
        "sm": validated.sm,
        "notes": validated.notes,
        "findings": Vec::from_iter(report.findings.iter().map(check::finding_json)),
        "validation": report.coverage.as_ref().map(|it| validation::json(it, report.machine_coverage.as_ref())),
    })
}

/// `module` and `ptx` are the names of the two files.
pub fn terminal(validated: &Validated, module: &str, ptx: &str) -> String {
    let Validated { sm, notes, report } = validated;
    let describe = |Finding { code, outcome, message, place, .. }: &Finding| {
        let (style, level) = if *outcome == Outcome::Refused { (BAD, "error") } else { (WARNING, "warning") };
        let place = if *place == Place::default() { String::new() } else { format!("\n  {place}") };
        format!("{style}{level}{style:#} {BOLD}[{code}]{BOLD:#}: {message}{place}\n")
    };
    let verdict = match validated.errors().count() {
        _ if validated.passed() => format!("{GOOD}ok{GOOD:#}: no difference was found"),
        0 => format!("{BAD}FAIL{BAD:#}: nothing could be compared"),
        errors => format!("{BAD}FAIL{BAD:#}: {}", text::count(errors, "error")),
    };
    let lines = (report.findings.iter().map(describe))
        .chain(notes.iter().map(|note| format!("note: {note}")))
        .chain(report.coverage.iter().map(validation::summary))
        .chain(report.machine_coverage.iter().map(validation::machine_summary))
        .chain([format!("{ptx} against {module} on {sm}: {verdict}\n")]);
    itertools::join(lines, "\n")
}
