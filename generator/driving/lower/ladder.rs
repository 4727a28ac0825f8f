//! The ladder of attempts. A module is compiled as it is, and each kind of failure leads to the next attempt:
//!
//! | After | The next attempt |
//! |---|---|
//! | a crash or a rejection | back-ports the calls that the back end cannot select |
//! | another crash or rejection | gives the function at fault, and then the module, a conservative form |
//! | a miscompilation | starts again from the source, with the next remedy for each wrong function |
//! | wrong machine code of right PTX | keeps that PTX and hides some of its operands, and else goes on as above |

use super::backport::{self, Scope};
use super::checks::Passed;
use super::codes::{COMPILER_FAILURE, PTXAS_REJECTS};
use super::job::{Lowered, Validate};
use super::remedies::Remedies;
use super::repairs::Needs;
use super::stages::{self, Prepared};
use super::{Lowering, Trace, assembly, evasion};
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome};
use crate::base::symbol;
use crate::rewriting::Form;
use itertools::Itertools;
use std::collections::VecDeque;
use std::ops::ControlFlow::{self, Break, Continue};

/// An attempt, with what it takes over from the one before. `reason` is why that one failed.
enum Rung {
    FromSource,
    BackPort { prepared: Prepared, reason: Finding },
    Conservative { prepared: Prepared, reason: Finding, untried: VecDeque<Rewrite> },
}

/// A conservative form for one function, or for the whole module.
type Rewrite = (Option<String>, Form);

/// The output of an attempt that no check rejects, and what the checks found in it.
struct Compiled {
    lowered: Lowered,
    passed: Passed,
    /// The faults of ptxas that hiding operands has repaired.
    evaded: Vec<Finding>,
}

/// Returns the output of the first attempt that passes every check.
pub fn climb(lowering: &Lowering, trace: &mut Trace) -> Result<Lowered> {
    let is_enforced = matches!(lowering.job.validate, Validate::Enforce { .. });
    let (mut rung, mut remedies, mut latest) = (Rung::FromSource, Remedies::default(), None);
    // An attempt with remedies compiles code that the user did not write, so its findings are not reported.
    let mut unreported = Trace::default();
    loop {
        let trace = if latest.is_none() { &mut *trace } else { &mut unreported };
        match attempt(lowering, trace, &remedies, rung) {
            Ok(Continue(next)) => {
                rung = next;
                continue;
            }
            Ok(Break(compiled)) => {
                remedies.learn(&compiled.passed);
                latest = Some(compiled);
            }
            // A remedy that cannot be compiled gives way to the next.
            Err(error) if error.is_refusal() && latest.is_some() => {}
            Err(error) => return Err(error),
        }
        if !is_enforced || !remedies.escalate(lowering.job) {
            break;
        }
        (rung, unreported) = (Rung::FromSource, Trace::default());
    }

    let Compiled { mut lowered, passed, evaded } = latest.expect("the loop ends only after an attempt has given PTX");
    (trace.coverage, trace.machine_coverage) = (passed.coverage, passed.machine_coverage);
    let findings = remedies.findings().chain(evaded);
    trace.findings.extend(findings.unique_by(|finding| (finding.code.clone(), finding.place.clone())));
    if is_enforced {
        remedies.require_all_right(lowering.job)?;
    }
    lowered.notes.extend(remedies.notes());
    Ok(lowered)
}

/// Makes one attempt. It gives the next rung, or PTX that no check rejects.
fn attempt(
    lowering: &Lowering,
    trace: &mut Trace,
    remedies: &Remedies,
    rung: Rung,
) -> Result<ControlFlow<Compiled, Rung>> {
    let backend = &lowering.context.toolchain.backend;
    match rung {
        Rung::FromSource => {
            let standby = assembly::standby(lowering, remedies.ptxas_level(lowering.job))?;
            let (module, prepared) = stages::prepare(lowering, trace, remedies)?;
            match stages::compile(lowering, trace, module, &prepared, remedies, standby)? {
                Ok(passed) => finish(lowering, trace, remedies, passed, prepared),
                Err(reason) => Ok(Continue(Rung::BackPort { prepared, reason })),
            }
        }
        Rung::BackPort { mut prepared, mut reason } => {
            let mut module = lowering.load(trace, backend, &prepared.bitcode)?;
            if let Some(version) = backport::replace(lowering, trace, &mut module, Scope::Unselected)? {
                prepared.bitcode = module.bitcode()?;
                prepared.needs += Needs::ptx(Some(version));
                match stages::compile(lowering, trace, module, &prepared, remedies, None)? {
                    Ok(passed) => return finish(lowering, trace, remedies, passed, prepared),
                    Err(again) => reason = again,
                }
            } else {
                // The search for the culprit can then use the same worker.
                drop(module);
            }
            let reason = with_culprit(lowering, trace, &prepared.bitcode, reason)?;
            Ok(Continue(Rung::Conservative { untried: rewrites(lowering, &reason), prepared, reason }))
        }
        Rung::Conservative { mut prepared, reason, mut untried } => {
            let Some((function, form)) = untried.pop_front() else { return Err(trace.refusal_for(reason)) };
            let mut module = lowering.load(trace, backend, &prepared.bitcode)?;
            let rewritten = module.make_conservative(Vec::from_iter(function.clone()), form);
            if let Ok(bitcode) = rewritten.and_then(|()| module.bitcode())
                && let Ok(passed) = stages::compile(lowering, trace, module, &prepared, remedies, None)?
            {
                let subject = function.map_or("the module".to_owned(), |name| format!("`{}`", symbol::readable(&name)));
                trace.notes.push(format!("LLVM cannot compile {subject} as it is, so it is compiled with {form}"));
                trace.findings.insert(Finding { outcome: Outcome::Repaired, ..reason });
                prepared.bitcode = bitcode;
                return finish(lowering, trace, remedies, passed, prepared);
            }
            Ok(Continue(Rung::Conservative { prepared, reason, untried }))
        }
    }
}

fn finish(
    lowering: &Lowering,
    trace: &mut Trace,
    remedies: &Remedies,
    mut passed: Passed,
    prepared: Prepared,
) -> Result<ControlFlow<Compiled, Rung>> {
    let level = remedies.ptxas_level(lowering.job);
    let evaded = evasion::evade(lowering, trace, &mut passed, prepared.reference.as_ref(), level)?;
    Ok(Break(Compiled { lowered: stages::output(lowering, trace, &mut passed, prepared)?, passed, evaded }))
}

/// The conservative forms that may avoid a crash or a rejection, in the order in which they are tried.
fn rewrites(lowering: &Lowering, reason: &Finding) -> VecDeque<Rewrite> {
    let may_help = [COMPILER_FAILURE.name, PTXAS_REJECTS.name].contains(&&*reason.code);
    // A form is used only where validation will judge it, and not where a repair was left out on purpose.
    let is_wanted = matches!(lowering.job.validate, Validate::Enforce { .. }) && lowering.job.off.is_empty();
    if !may_help || !is_wanted {
        return VecDeque::new();
    }
    // The function that is known to fail may not be the only one.
    let function = &reason.place.function;
    let scopes = if function.is_empty() { vec![None] } else { vec![Some(function.clone()), None] };
    itertools::iproduct!(scopes, [Form::Lanes, Form::Widened]).collect()
}

/// Adds to a failure of the back end the instruction at which it fails, if the job asks for that.
fn with_culprit(lowering: &Lowering, trace: &mut Trace, bitcode: &[u8], reason: Finding) -> Result<Finding> {
    if reason.code != COMPILER_FAILURE.name || !lowering.job.finds_culprit {
        return Ok(reason);
    }
    let found = lowering.load(trace, &lowering.context.toolchain.backend, bitcode)?.find_culprit();
    Ok(match found.ok().flatten() {
        Some((place, culprit)) => {
            Finding { place, message: format!("{}; it fails at {culprit}", reason.message), ..reason }
        }
        None => reason,
    })
}
