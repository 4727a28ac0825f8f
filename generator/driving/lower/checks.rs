//! The list of checks that the PTX of an attempt must pass.

use super::assembly::Part;
use super::machine_code::{self, MachineCoverage, MachineValidation};
use super::validation::Reference;
use super::{Lowering, Trace, assembly, undefined, validation};
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::driving::toolchain::Standby;
use crate::execution::validate::{Coverage, Miscompilation};
use crate::languages::{PtxVersion, ptx};

/// PTX that has not been checked yet.
pub struct Candidate<'a> {
    /// The text, whose header is still the back end's.
    pub ptx: &'a str,
    /// The least PTX version that the module is known to need.
    pub version: PtxVersion,
    /// The IR that the PTX must implement, unless validation is off.
    pub reference: Option<&'a Reference>,
    /// The counterexamples of earlier attempts, whose inputs are tried again.
    pub earlier: &'a [Miscompilation],
    /// The same for the machine code.
    pub earlier_in_machine_code: &'a [Miscompilation],
    pub ptxas_level: Option<u8>,
}

/// What one check found. The default is a pass with nothing to say.
#[derive(Default)]
pub struct Report {
    /// Why the PTX cannot be used at all.
    pub rejection: Option<Finding>,
    /// The PTX version that the check had to raise the header to.
    pub version: Option<PtxVersion>,
    pub warnings: Vec<Finding>,
    /// The functions and variables that need a more conservative form.
    pub miscompilations: Vec<Miscompilation>,
    pub coverage: Option<Coverage>,
    /// What ptxas has accepted.
    pub parts: Vec<Part>,
    pub machine_code: Option<MachineValidation>,
}

/// PTX that no check rejects, with its final header.
#[derive(Default)]
pub struct Passed {
    pub ptx: String,
    pub parts: Vec<Part>,
    /// What ptxas alone gets wrong.
    pub wrong_machine_code: Vec<Miscompilation>,
    pub machine_coverage: Option<MachineCoverage>,
    pub miscompilations: Vec<Miscompilation>,
    pub coverage: Option<Coverage>,
}

#[derive(Clone, Copy, PartialEq)]
enum Schedule {
    /// The check is cheap, and its rejection spares the others.
    First,
    /// The check waits for another program, on a thread of its own. It must start no worker, which would end with that
    /// thread.
    Background,
    /// The check runs on the calling thread, while those in the background do.
    Foreground,
    /// The check needs what the others have made, and runs on the calling thread if none of them rejects the PTX.
    Last,
}

/// A check is given the reports of the schedules that have ended before it starts.
type Check<'a> = Box<dyn FnOnce(&[Report]) -> Result<Report> + Send + 'a>;

fn list<'a>(lowering: &'a Lowering, candidate: &'a Candidate, standby: Option<Standby>) -> Vec<(Schedule, Check<'a>)> {
    let assemble = |_: &[Report]| {
        let mut report = assembly::check(lowering, candidate, standby)?;
        machine_code::disassemble_ahead(lowering, &mut report.parts).map(|()| report)
    };
    vec![
        (Schedule::First, Box::new(|_| undefined::check(lowering, candidate))),
        (Schedule::Background, Box::new(assemble)),
        (Schedule::Foreground, Box::new(|_| validation::check(lowering, candidate))),
        (Schedule::Last, Box::new(|reports| machine_code::check(lowering, candidate, reports))),
    ]
}

/// Runs every check. The inner error is the first rejection.
pub fn run(
    lowering: &Lowering,
    trace: &mut Trace,
    candidate: &Candidate,
    standby: Option<Standby>,
) -> Result<Result<Passed, Finding>> {
    let reports = run_as_scheduled(list(lowering, candidate, standby))?;
    let version = reports.iter().filter_map(|report| report.version).fold(candidate.version, Ord::max);
    let ptx = ptx::set_header(candidate.ptx, version, lowering.context.target.sm);
    let mut passed = Passed { ptx, ..Passed::default() };
    for report in reports {
        if let Some(rejection) = report.rejection {
            if rejection.code == super::codes::PTXAS_REJECTS.name {
                trace.rejected.get_or_insert(passed.ptx);
            }
            return Ok(Err(rejection));
        }
        trace.notes.extend(report.warnings.iter().map(|warning| warning.message.clone()));
        trace.findings.extend(report.warnings);
        passed.miscompilations.extend(report.miscompilations);
        passed.coverage = passed.coverage.or(report.coverage);
        passed.parts.extend(report.parts);
        if let Some(MachineValidation { miscompilations, coverage }) = report.machine_code {
            (passed.wrong_machine_code, passed.machine_coverage) = (miscompilations, Some(coverage));
        }
    }
    Ok(Ok(passed))
}

fn run_as_scheduled<'a>(mut checks: Vec<(Schedule, Check<'a>)>) -> Result<Vec<Report>> {
    let mut take = |wanted| Vec::from_iter(checks.extract_if(.., |(schedule, _)| *schedule == wanted).map(|it| it.1));
    let run_all =
        |checks: Vec<Check>, before: &[Report]| -> Result<_> { checks.into_iter().map(|it| it(before)).collect() };
    let is_rejected = |reports: &[Report]| reports.iter().any(|report| report.rejection.is_some());
    let mut reports: Vec<Report> = run_all(take(Schedule::First), &[])?;
    if is_rejected(&reports) {
        return Ok(reports);
    }
    let concurrent: Result<Vec<Report>> = std::thread::scope(|scope| {
        let spawn = |check: Check<'a>| scope.spawn(|| check(&reports));
        let background = Vec::from_iter(take(Schedule::Background).into_iter().map(spawn));
        let foreground: Vec<Report> = run_all(take(Schedule::Foreground), &reports)?;
        let joined = background.into_iter().map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it)));
        joined.chain(foreground.into_iter().map(Ok)).collect()
    });
    reports.extend(concurrent?);
    if !is_rejected(&reports) {
        let last: Vec<Report> = run_all(take(Schedule::Last), &reports)?;
        reports.extend(last);
    }
    Ok(reports)
}
