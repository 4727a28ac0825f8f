//! The list of checks that the PTX of an attempt must pass.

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
}

/// PTX that no check rejects, with its final header.
pub struct Passed {
    pub ptx: String,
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
}

type Check<'a> = Box<dyn FnOnce() -> Result<Report> + Send + 'a>;

fn list<'a>(lowering: &'a Lowering, candidate: &'a Candidate, standby: Option<Standby>) -> Vec<(Schedule, Check<'a>)> {
    vec![
        (Schedule::First, Box::new(|| undefined::check(lowering, candidate))),
        (Schedule::Background, Box::new(|| assembly::check(lowering, candidate, standby))),
        (Schedule::Foreground, Box::new(|| validation::check(lowering, candidate))),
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
    let mut passed = Passed { ptx, miscompilations: Vec::new(), coverage: None };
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
    }
    Ok(Ok(passed))
}

fn run_as_scheduled(mut checks: Vec<(Schedule, Check)>) -> Result<Vec<Report>> {
    let mut take = |wanted| Vec::from_iter(checks.extract_if(.., |(schedule, _)| *schedule == wanted).map(|it| it.1));
    let mut reports = take(Schedule::First).into_iter().map(|check| check()).collect::<Result<Vec<_>>>()?;
    if reports.iter().any(|report| report.rejection.is_some()) {
        return Ok(reports);
    }
    std::thread::scope(|scope| {
        let background = Vec::from_iter(take(Schedule::Background).into_iter().map(|check| scope.spawn(check)));
        let foreground = take(Schedule::Foreground).into_iter().map(|check| check()).collect::<Result<Vec<_>>>()?;
        for thread in background {
            reports.push(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        reports.extend(foreground);
        Ok(reports)
    })
}
