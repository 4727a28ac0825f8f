//! The last checks on PTX, which catch what LLVM lets through with exit status 0.

use super::codes::{PTXAS_REJECTS, UNDEFINED_FUNCTION};
use super::job::{Assembly, Emit};
use super::libraries::LIBDEVICE_PREFIX;
use super::pipeline::Lowering;
use super::validation;
use crate::base::error::Result;
use crate::base::symbol;
use crate::finding::{Finding, Outcome, Place};
use crate::ptx;
use crate::spec::{PtxVersion, Sm};
use crate::toolchain::{Ptxas, Rejection, Standby};
use itertools::Itertools;
use std::time::Duration;

/// The device runtime's own functions, which ptxas resolves.
const SYSTEM_CALLS: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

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
    let (target, relocatable) = (lowering.context.target, lowering.job.relocatable);
    if emitted.contains(".extern .func") {
        let module = ptx::Listing::parse(emitted);
        let is_unresolvable = |name: &&str| !SYSTEM_CALLS.contains(name) && (!relocatable || name.contains('.'));
        if let Some(name) = module.extern_functions().into_iter().find(is_unresolvable) {
            let calls_it =
                |function: &&ptx::Function| function.instructions().any(|call| call.operands.contains(&name));
            let place =
                module.functions().find(calls_it).map_or(Place::default(), |caller| Place::function(caller.name));
            let message = match name.starts_with("llvm.") {
                true => format!("the intrinsic `{name}` is too new for this LLVM; avoid it, or use a later toolchain"),
                false if name.starts_with(LIBDEVICE_PREFIX) && lowering.ptxas()?.is_none() => {
                    format!("`{name}` is in libdevice, which comes with ptxas; install that, or pass it with `--link`")
                }
                false => format!(
                    "`{}` is called but defined nowhere; pass its library with `--link`, or `--relocatable` to link it later{}",
                    symbol::readable(name),
                    symbol::demangle(name).map_or(String::new(), |_| format!("\n  symbol: {name}"))
                ),
            };
            return Ok(Err(UNDEFINED_FUNCTION.finding(Outcome::Refused, place, message)));
        }
    }
    let mut version = target.version_for(least);
    loop {
        let text = ptx::set_header(emitted, version, target.sm);
        let Some(ptxas) = lowering.ptxas()?.filter(|_| lowering.job.assembly != Assembly::Deferred) else {
            return Ok(Ok(text));
        };
        let flags = flags(lowering);
        let tool = &lowering.context.toolchain.ptxas;
        let key = ("accepted", lowering.toolbox.identity(tool)?, &text, flags);
        if lowering.toolbox.cache.get(&key) == Some(true) && !lowering.toolbox.is_script(tool)? {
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
            let assembling = scope.spawn(|| match accepts_in_parts(&ptxas, &text, target.sm, flags)? {
                true => Ok(Ok(())),
                false => standby.run(&text).map(|verdict| verdict.map(drop)),
            });
            let validated = validation::run(lowering, emitted);
            (assembling.join().expect("waiting for ptxas does not panic"), validated)
        });
        let Err(rejection) = validated.and(verdict)? else {
            lowering.toolbox.cache.put(&key, &true);
            return Ok(Ok(text));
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

/// A part may lack a kernel that it names, so only the whole module's rejection counts.
fn accepts_in_parts(ptxas: &Ptxas, text: &str, sm: Sm, flags: &[&str]) -> Result<bool> {
    let parts = ptx::in_parts(text, KERNELS_AT_ONCE);
    let accepted: Vec<bool> =
        parts.iter().map(|part| Ok(ptxas.run(part, sm, flags)?.is_ok())).collect::<Result<_>>()?;
    Ok(!parts.is_empty() && !accepted.contains(&false))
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
