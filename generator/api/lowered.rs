//! The results of lowering a module.

use crate::base::error::Error;
use crate::base::finding::Finding;
use crate::driving::check::untested;
use crate::driving::lower::{Job, MachineCoverage, Trace, codes};
use crate::execution::validate::Coverage;
use std::collections::BTreeSet;
use std::fmt;

/// A module that was lowered.
#[derive(Debug)]
#[non_exhaustive]
pub struct Lowered {
    /// PTX, LLVM IR, bitcode or a cubin, as requested.
    pub output: Vec<u8>,
    /// The PTX that was checked, whatever the format of the output.
    pub ptx: String,
    /// What the user should know although it worked.
    pub notes: Vec<String>,
    /// The reverts without which the output would differ. It is empty unless the request asks to explain.
    pub reverts: Vec<String>,
    /// What was found and repaired.
    pub report: Report,
}

impl Lowered {
    /// The output as text, for PTX and LLVM IR.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.output).into_owned()
    }
}

/// What was found in a module, whether it was lowered or refused.
#[derive(Debug)]
#[non_exhaustive]
pub struct Report {
    /// The findings, with one for each function that validation could not test.
    pub findings: Vec<Finding>,
    /// How much of the module validation tested, if it ran.
    pub coverage: Option<Coverage>,
    /// How much of the machine code it tested, if that was asked for.
    pub machine_coverage: Option<MachineCoverage>,
    /// The constructs that were rewritten for an older LLVM.
    pub downgraded: BTreeSet<String>,
}

impl Report {
    pub(super) fn of(job: &Job, trace: Trace) -> Self {
        let untested = untested::findings(job, &trace);
        let findings = trace.findings.into_iter().chain(untested).collect();
        let Trace { coverage, machine_coverage, downgraded, .. } = trace;
        Self { findings, coverage, machine_coverage, downgraded }
    }
}

/// Why a module cannot be compiled right for a toolchain and target.
#[derive(Debug)]
#[non_exhaustive]
pub struct Refusal {
    /// The reasons, written for the user.
    pub message: String,
    /// What was found. At least one finding has the outcome [`Refused`](crate::Outcome::Refused).
    pub report: Report,
    /// The PTX that ptxas rejected, if that is the reason.
    pub rejected_ptx: Option<String>,
    /// Whether the back end failed on something that it may compile for a later target.
    /// [`Session::least_working_target`](super::Session::least_working_target) finds out.
    pub may_suit_later_target: bool,
}

impl Refusal {
    pub(super) fn of(error: &Error, job: &Job, mut trace: Trace) -> Self {
        let is_rejected = trace.refusals().any(|finding| finding.code == codes::PTXAS_REJECTS.name);
        Self {
            message: error.to_string(),
            rejected_ptx: if is_rejected { trace.rejected.take() } else { None },
            may_suit_later_target: trace.has_back_end_failed,
            report: Report::of(job, trace),
        }
    }
}

/// Why [`Session::lower`](super::Session::lower) gave no output.
#[derive(Debug)]
#[non_exhaustive]
pub enum LowerError {
    /// The module cannot be compiled right for that toolchain and target.
    Refused(Box<Refusal>),
    /// The toolchain cannot compile any module for that target.
    UnsupportedTarget(Error),
    /// The request or the configuration is wrong, or a tool is missing. This says nothing about the module.
    Failed(Error),
}

impl fmt::Display for LowerError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Refused(refusal) => f.write_str(&refusal.message),
            Self::UnsupportedTarget(error) | Self::Failed(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for LowerError {}

impl From<Error> for LowerError {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}
