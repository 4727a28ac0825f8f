//! The check by ptxas, which catches what LLVM lets through with exit status 0.

use super::checks::{Candidate, Report};
use super::codes::{PTXAS_REJECTS, PTXAS_WARNS};
use super::job::{Assembly, Emit};
use super::{Lowering, machine_code};
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::toolchain::{self, Keep, Rejection, Standby};
use crate::languages::ptx;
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

/// A module or a part of one, with the machine code that ptxas made of it if that is wanted.
pub struct Part {
    pub ptx: String,
    pub cubin: Vec<u8>,
    /// What nvdisasm made of the cubin, if it has been run already.
    pub listing: Option<Result<String>>,
}

fn flags<'a>(lowering: &Lowering<'a>, level: Option<u8>) -> Vec<&'a str> {
    let level = level.map(|level| ["-O0", "-O1", "-O2", "-O3"][usize::from(level)]);
    let callers = lowering.job.ptxas_flags.iter().map(String::as_str);
    callers.chain(lowering.job.relocatable.then_some("-c")).chain(level).collect()
}

fn keep(lowering: &Lowering) -> Keep {
    if lowering.job.emit == Emit::Cubin || machine_code::is_wanted(lowering) { Keep::Cubin } else { Keep::Verdict }
}

/// Starts ptxas ahead of the PTX, if the job asks for that.
pub fn standby(lowering: &Lowering, level: Option<u8>) -> Result<Option<Standby>> {
    let is_early = matches!(lowering.job.assembly, Assembly::Eager | Assembly::Last);
    let ptxas = if is_early { lowering.ptxas()? } else { None };
    let flags = flags(lowering, level);
    ptxas.map(|ptxas| ptxas.start(lowering.context.target.sm, &flags, keep(lowering))).transpose()
}

/// Has ptxas assemble the PTX, under a later version if it asks for one.
pub fn check(lowering: &Lowering, candidate: &Candidate, mut standby: Option<Standby>) -> Result<Report> {
    let target = lowering.context.target;
    if lowering.ptxas()?.is_none() || lowering.job.assembly == Assembly::Deferred {
        return Ok(Report::default());
    }
    let (mut version, flags) = (candidate.version, flags(lowering, candidate.ptxas_level));
    loop {
        let text = ptx::set_header(candidate.ptx, version, target.sm);
        let report = Report { version: Some(version), ..Report::default() };
        let rejection = match assemble(lowering, &text, &flags, standby.take())? {
            Ok((parts, printed)) => {
                let finding = |message| PTXAS_WARNS.finding(Outcome::Warning, Place::default(), message);
                return Ok(Report { warnings: warnings(&printed).into_iter().map(finding).collect(), parts, ..report });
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

/// Returns the module's parts and what ptxas printed, or its rejection.
fn assemble(
    lowering: &Lowering,
    text: &str,
    flags: &[&str],
    mut standby: Option<Standby>,
) -> Result<Result<(Vec<Part>, String), Rejection>> {
    let Lowering { toolbox, context, job, .. } = lowering;
    if job.assembly == Assembly::Last && job.emit != Emit::Ll && !job.is_checking {
        // LLVM's work is most likely done, and ptxas can use its memory.
        toolbox.pool.dismiss_idle();
    }
    let mut keep = keep(lowering);
    if job.emit != Emit::Cubin && machine_code::is_too_large(text) {
        (keep, standby) = (Keep::Verdict, None);
    }
    let mut assemble_each = |texts: Vec<String>| -> Result<_> {
        let (mut parts, mut printed) = (Vec::new(), String::new());
        for ptx in texts {
            let (tool, sm) = (&context.toolchain.ptxas, context.target.sm);
            let standby = standby.take().filter(|standby| standby.since.elapsed() < LONGEST_WAIT);
            match toolchain::assemble(toolbox, tool, &ptx, sm, flags, keep, standby)? {
                Ok(assembled) => {
                    printed += &assembled.printed;
                    parts.push(Part { ptx, cubin: assembled.cubin, listing: None });
                }
                Err(rejection) => return Ok(Err(rejection)),
            }
        }
        Ok(Ok((parts, printed)))
    };
    let parts = if job.emit == Emit::Cubin { Vec::new() } else { ptx::in_parts(text, KERNELS_AT_ONCE) };
    // A part may lack a kernel that it names, so only the whole module's rejection counts.
    if !parts.is_empty()
        && let accepted @ Ok(_) = assemble_each(parts)?
    {
        return Ok(accepted);
    }
    assemble_each(vec![text.to_owned()])
}

fn refusal(rejection: &Rejection, text: &str) -> Finding {
    let mut message = format!("ptxas rejects the PTX: {rejection}");
    if rejection.needs_other_target() {
        message += "; choose a target that has it, or call a shim that emulates it";
    }
    message += &quoted_lines(rejection, text);
    PTXAS_REJECTS.finding(Outcome::Refused, place_of(rejection, text), message)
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
