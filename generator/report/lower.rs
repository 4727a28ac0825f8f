//! The outcome of `ptxshim lower`, as JSON.

use super::{check, validation};
use crate::base::error::Result;
use crate::lower::{Lowered, Trace};
use serde_json::json;

/// `has_output` puts the module's text into the report.
pub fn json(lowered: &Result<Lowered>, trace: &Trace, has_output: bool) -> serde_json::Value {
    let lowered = lowered.as_ref().ok();
    json!({
        "refused": lowered.is_none(),
        "output": lowered.filter(|_| has_output).map(Lowered::text),
        "notes": lowered.map_or(&[][..], |lowered| &lowered.notes),
        "findings": Vec::from_iter(trace.findings.iter().map(check::finding_json)),
        "validation": trace.coverage.as_ref().map(validation::json),
    })
}
