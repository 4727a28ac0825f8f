//! The last checks on PTX, which catch what LLVM lets through with exit status 0.

use super::codes::{PTXAS_REJECTS, PTXAS_WARNS};
use super::job::{Assembly, Emit};
use super::pipeline::Lowering;
use super::{undefined, validation};
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::toolchain::{Ptxas, Rejection, Standby};
use crate::languages::{PtxVersion, Sm, ptx};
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

/// ptxas's time grows with the square of the number of kernels.
const KERNELS_AT_ONCE: usize = 256;

const LINES_SHOWN: usize = 3;

fn flags(lowering: &Lowering) -> &'static [&'static str] {
    if lowering.job.relocatable { &["-c"] } else { &[] }
}

pub fn standby(lowering: &Lowering) -> Result<Option<Standby>> {
    let ptxas = if lowering.job.assembly == Assembly::Eager { lowering.ptxas()? } else { None };
    ptxas.map(|ptxas| ptxas.start(lowering.context.target.sm, flags(lowering))).transpose()
}

/// Sets the header, has ptxas accept the result, and validates it. The inner error is a reason to refuse.
pub fn finish(lowering: &Lowering, emitted: &str, least: Option<PtxVersion>) -> Result<Result<String, Finding>> {
    lowering.validation.take();
    let assembled = assemble(lowering, emitted, least)?;
    if assembled.is_ok() {
        validation::run(lowering, emitted)?;
    }
    Ok(assembled)
}

fn assemble(lowering: &Lowering, emitted: &str, least: Option<PtxVersion>) -> Result<Result<String, Finding>> {
    let target = lowering.context.target;
    if let Some(finding) = undefined::first(lowering, emitted)? {
        return Ok(Err(finding));
    }
    let mut version = target.version_for(least);
    loop {
        let text = ptx::set_header(emitted, version, target.sm);
        let Some(ptxas) = lowering.ptxas()?.filter(|_| lowering.job.assembly != Assembly::Deferred) else {
            return Ok(Ok(text));
        };
        let flags = flags(lowering);
        let tool = &lowering.context.toolchain.ptxas;
        let key = ("accepted with warnings", lowering.toolbox.identity(tool)?, &text, flags);
        if let Some(warnings) = lowering.toolbox.cache.get(&key)
            && !lowering.toolbox.is_script(tool)?
        {
            pass_on(lowering, warnings);
            return Ok(Ok(text));
        }
        if lowering.job.assembly == Assembly::Eager && lowering.job.emit != Emit::Ll && !lowering.job.is_checking {
            // LLVM's work is most likely done, and ptxas can use its memory.
            lowering.toolbox.pool.dismiss_idle();
        }
        let standby = lowering.standby.take().filter(|standby| standby.since.elapsed() < LONGEST_WAIT);
        let standby = standby.map_or_else(|| ptxas.start(target.sm, flags), Ok)?;
        // Validation takes less time than ptxas, so beside it it costs next to none.
        let (verdict, validated) = std::thread::scope(|scope| {
            let assembling = scope.spawn(|| match assemble_in_parts(&ptxas, &text, target.sm, flags)? {
                Some(printed) => Ok(Ok(printed)),
                None => standby.run(&text).map(|verdict| verdict.map(|assembled| assembled.printed)),
            });
            let validated = validation::run(lowering, emitted);
            (assembling.join().expect("waiting for ptxas does not panic"), validated)
        });
        let rejection = match validated.and(verdict)? {
            Ok(printed) => {
                let warnings = warnings(&printed);
                lowering.toolbox.cache.put(&key, &warnings);
                pass_on(lowering, warnings);
                return Ok(Ok(text));
            }
            Err(rejection) => rejection,
        };
        // The module's own inline PTX may be newer than the back end.
        match rejection.needed_version() {
            Some(needed) if version < needed && needed <= target.ptx_limit => version = needed,
            _ => {
                let mut message = format!("ptxas rejects the PTX: {rejection}");
                if rejection.needs_other_target() {
                    message += "; choose a target that has it, or call a shim that emulates it";
                }
                message += &quoted_lines(&rejection, &text);
                let place = place_of(&rejection, &text);
                lowering.trace.borrow_mut().rejected.get_or_insert(text);
                return Ok(Err(PTXAS_REJECTS.finding(Outcome::Refused, place, message)));
            }
        }
    }
}

/// What ptxas printed, if it accepts every part. A part may lack a kernel that it names, so only the whole module's
/// rejection counts.
fn assemble_in_parts(ptxas: &Ptxas, text: &str, sm: Sm, flags: &[&str]) -> Result<Option<String>> {
    let parts = ptx::in_parts(text, KERNELS_AT_ONCE);
    let printed = parts.iter().map(|part| Ok(ptxas.run(part, sm, flags)?.ok().map(|assembled| assembled.printed)));
    if parts.is_empty() { Ok(None) } else { printed.collect() }
}

/// Those that may mean wrong code.
fn warnings(printed: &str) -> Vec<String> {
    let messages = printed.lines().filter_map(|line| Some(line.split_once("warning :")?.1.trim()));
    let is_serious = |message: &&str| !HARMLESS_WARNINGS.iter().any(|harmless| message.contains(harmless));
    messages.filter(is_serious).unique().map(|message| format!("ptxas warns: {message}")).collect()
}

fn pass_on(lowering: &Lowering, warnings: Vec<String>) {
    for message in warnings {
        lowering.notes.borrow_mut().push(message.clone());
        lowering.found(PTXAS_WARNS, Outcome::Warning, Place::default(), message);
    }
}

/// The first few that ptxas names. Their numbers would differ between contexts that have the same fault.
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
