//! The diagnostics of one call of `lower`. Each stage that can report something takes them as a parameter.

use super::MachineCoverage;
use super::codes::{COMPILER_FAILURE, Code, UNDEFINED_FUNCTION, UNDEFINED_VARIABLE};
use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome, Place};
use crate::execution::validate::Coverage;
use itertools::Itertools;
use std::collections::BTreeSet;

/// What `lower` found in a module and did to it. After a refusal, it holds the reason.
#[derive(Default)]
pub struct Trace {
    pub findings: BTreeSet<Finding>,
    /// The reverts that changed the module, its passes or its options.
    pub used_reverts: BTreeSet<String>,
    /// The constructs that were rewritten for an older LLVM.
    pub downgraded: BTreeSet<String>,
    /// The first PTX that ptxas did not accept.
    pub rejected: Option<String>,
    /// Whether the back end failed on something that it may compile for a later target.
    pub has_back_end_failed: bool,
    /// How much of the module validation tested, if it ran.
    pub coverage: Option<Coverage>,
    /// How much of the machine code it tested, if that was asked for.
    pub machine_coverage: Option<MachineCoverage>,
    /// The notes that will go with the output.
    pub(super) notes: Vec<String>,
    /// Repairs of intrinsics, by name. Each finding is withdrawn if its intrinsic cannot be compiled after all.
    pub(super) provisional: Vec<(String, Finding)>,
}

impl Trace {
    pub fn refusals(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.outcome == Outcome::Refused)
    }

    /// Whether the module is refused for a symbol that a later link may define.
    pub fn needs_link(&self) -> bool {
        self.refusals().any(|finding| [UNDEFINED_FUNCTION.name, UNDEFINED_VARIABLE.name].contains(&&*finding.code))
    }

    /// Records a refusal as a failure of the compiler, unless a finding gives its reason already.
    pub fn explain(&mut self, refusal: &Error) {
        if self.refusals().next().is_none() {
            self.found(COMPILER_FAILURE, Outcome::Refused, Place::default(), refusal.to_string());
        }
    }

    pub(super) fn found(&mut self, code: Code, outcome: Outcome, place: Place, message: String) {
        self.findings.insert(code.finding(outcome, place, message));
    }

    /// Records a reason to refuse the module, and returns the error that states it.
    pub(super) fn refusal(&mut self, code: Code, place: Place, message: String) -> Error {
        self.refusal_for(code.finding(Outcome::Refused, place, message))
    }

    pub(super) fn refusal_for(&mut self, finding: Finding) -> Error {
        let error = Error::refusal(finding.to_string());
        self.findings.insert(finding);
        error
    }

    /// Records the findings, and fails if any of them is a refusal.
    pub(super) fn record(&mut self, findings: Vec<Finding>) -> Result<()> {
        let refusals = findings.iter().filter(|finding| finding.outcome == Outcome::Refused);
        let refusals = refusals.map(Finding::to_string).collect();
        self.findings.extend(findings);
        refuse_any(refusals)
    }
}

pub(super) fn refuse_any(reasons: Vec<String>) -> Result<()> {
    if reasons.is_empty() { Ok(()) } else { Err(Error::refusal(reasons.iter().unique().join("\n"))) }
}
