//! The check by ptxas, which catches what LLVM lets through with exit status 0.

use super::Lowering;
use super::checks::{Candidate, Report};
use super::codes::{PTXAS_REJECTS, PTXAS_WARNS};
use super::job::{Assembly, Emit};
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::toolchain::{Ptxas, Rejection, Standby};
use crate::languages::{Sm, ptx};
use itertools::Itertools;
use std::time::Duration;

/// Parts of the warnings of ptxas that say nothing against the code. It warns of the stack's size for any recursion or
/// indirect call, and an undefined variable that is used has been refused by then.
const HARMLESS_WARNINGS: [&str; 5] = [
    "Stack size for entry function",
    "Unresolved extern variable",
    "Potential Performance Loss",
    ".minnctapersm",
    "Advisory",
];

/// A ptxas that has waited longer is replaced: waiting counts against its time limit, and a restart is cheap by then.
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// A larger module is assembled in parts, since ptxas's time grows with the square of the number of kernels.
const KERNELS_AT_ONCE: usize = 256;

const LINES_SHOWN: usize = 3;

fn flags(lowering: &Lowering) -> &'static [&'static str] {
    if lowering.job.relocatable { &["-c"] } else { &[] }
}

/// Starts ptxas ahead of the PTX, if the job asks for that.
pub fn standby(lowering: &Lowering) -> Result<Option<Standby>> {
    let ptxas = if lowering.job.assembly == Assembly::Eager { lowering.ptxas()? } else { None };
    ptxas.map(|ptxas| ptxas.start(lowering.context.target.sm, flags(lowering))).transpose()
}

/// Has ptxas assemble the PTX, under a later version if it asks for one.
pub fn check(lowering: &Lowering, candidate: &Candidate, mut standby: Option<Standby>) -> Result<Report> {
    let target = lowering.context.target;
    let Some(ptxas) = lowering.ptxas()? else { return Ok(Report::default()) };
    if lowering.job.assembly == Assembly::Deferred {
        return Ok(Report::default());
    }
    let mut version = candidate.version;
    loop {
        let text = ptx::set_header(candidate.ptx, version, target.sm);
        let report = Report { version: Some(version), ..Report::default() };
        let rejection = match assemble(lowering, &ptxas, &text, standby.take())? {
            Ok(warnings) => {
                let finding = |message| PTXAS_WARNS.finding(Outcome::Warning, Place::default(), message);
                return Ok(Report { warnings: warnings.into_iter().map(finding).collect(), ..report });
            }
            Err(rejection) => rejection,
        };
        // The module's own inline PTX may be newer than the back end.
        match rejection.needed_version() {
            Some(needed) if version < needed && needed <= target.ptx_limit => version = needed,
            _ => return Ok(Report { rejection: Some(refusal(&rejection, &text)), ..report }),
        }
    }
}

/// Returns ptxas's serious warnings, or its rejection. An acceptance is cached.
fn assemble(
    lowering: &Lowering,
    ptxas: &Ptxas,
    text: &str,
    standby: Option<Standby>,
) -> Result<Result<Vec<String>, Rejection>> {
    let Lowering { toolbox, context, job, .. } = lowering;
    let (tool, sm, flags) = (&context.toolchain.ptxas, context.target.sm, flags(lowering));
    let key = ("accepted with warnings", toolbox.identity(tool)?, text, flags);
    if let Some(warnings) = toolbox.cache.get(&key)
        && !toolbox.is_script(tool)?
    {
        return Ok(Ok(warnings));
    }
    if job.assembly == Assembly::Eager && job.emit != Emit::Ll && !job.is_checking {
        // LLVM's work is most likely done, and ptxas can use its memory.
        toolbox.pool.dismiss_idle();
    }
    let printed = match assemble_in_parts(ptxas, text, sm, flags)? {
        Some(printed) => Ok(printed),
        None => {
            let standby = standby.filter(|standby| standby.since.elapsed() < LONGEST_WAIT);
            standby.map_or_else(|| ptxas.start(sm, flags), Ok)?.run(text)?.map(|assembled| assembled.printed)
        }
    };
    Ok(printed.map(|printed| warnings(&printed)).inspect(|warnings| toolbox.cache.put(&key, warnings)))
}

fn refusal(rejection: &Rejection, text: &str) -> Finding {
    let mut message = format!("ptxas rejects the PTX: {rejection}");
    if rejection.needs_other_target() {
        message += "; choose a target that has it, or call a shim that emulates it";
    }
    message += &quoted_lines(rejection, text);
    PTXAS_REJECTS.finding(Outcome::Refused, place_of(rejection, text), message)
}

/// What ptxas printed, if it accepts every part. A part may lack a kernel that it names, so only the whole module's
/// rejection counts.
fn assemble_in_parts(ptxas: &Ptxas, text: &str, sm: Sm, flags: &[&str]) -> Result<Option<String>> {
    let parts = ptx::in_parts(text, KERNELS_AT_ONCE);
    let printed = parts.iter().map(|part| Ok(ptxas.run(part, sm, flags)?.ok().map(|assembled| assembled.printed)));
    if parts.is_empty() { Ok(None) } else { printed.collect() }
}

/// The warnings of ptxas that may mean wrong code.
fn warnings(printed: &str) -> Vec<String> {
    let messages = printed.lines().filter_map(|line| Some(line.split_once("warning :")?.1.trim()));
    let is_serious = |message: &&str| !HARMLESS_WARNINGS.iter().any(|harmless| message.contains(harmless));
    messages.filter(is_serious).unique().map(|message| format!("ptxas warns: {message}")).collect()
}

/// Quotes the first few lines that ptxas names, without their numbers, which would differ between contexts that have
/// the same fault.
fn quoted_lines(rejection: &Rejection, text: &str) -> String {
    let lines = rejection.0.iter().filter_map(|(line, _)| text.lines().nth((*line)?.checked_sub(1)?));
    lines.map(|line| format!("\n  {}", line.split_whitespace().join(" "))).unique().take(LINES_SHOWN).collect()
}

fn place_of(rejection: &Rejection, text: &str) -> Place {
    let Some(line) = rejection.0.iter().find_map(|(line, _)| *line) else { return Place::default() };
    let before = itertools::join(text.lines().take(line), "\n");
    match ptx::Listing::parse(&before).items.last() {
        Some(ptx::Item::Function(function)) => {
            Place { line: ptx::source_line(text, line), ..Place::function(function.name) }
        }
        _ => Place::default(),
    }
}
