//! What goes wrong with a module only under some front ends and flags. `lower` itself needs none of this.

use super::codes::{PTX_VERSION_TOO_LOW, UNKNOWN_SM, UPGRADED_ON_PARSE};
use super::stages::Prepared;
use super::{Lowering, Trace};
use crate::base::error::Result;
use crate::base::finding::{Outcome, Place};
use crate::driving::worker::{Compiler, Cpu, Failure, RemoteModule};
use crate::languages::ptx;

/// Warns of old spellings that the parser upgraded, which would fail in a front end that builds the same IR in memory.
/// `module` must be fresh from parsing `source`.
pub fn of_upgrades(trace: &mut Trace, module: &mut RemoteModule, source: &[u8]) -> Result<()> {
    for (place, message) in module.upgrades(source)? {
        trace.found(UPGRADED_ON_PARSE, Outcome::Warning, place, message);
    }
    Ok(())
}

pub fn of_target(lowering: &Lowering, trace: &mut Trace) {
    let target = lowering.context.target;
    if target.cpu != target.sm {
        let message = format!(
            "the back end does not know {}, and `llc` would compile for a far older GPU; `lower` takes the nearest one and raises the header",
            target.sm
        );
        trace.found(UNKNOWN_SM, Outcome::Warning, Place::default(), message);
    }
}

/// Warns if the code needs a later PTX version than `llc` would write. `prepared` is what the back end turned into
/// `text`.
pub fn after_emitting(lowering: &Lowering, trace: &mut Trace, prepared: &Prepared, text: &str) -> Result<()> {
    let (toolchain, target) = (&lowering.context.toolchain, lowering.context.target);
    if let Some(version) = ptx::version_of(text).filter(|version| *version > target.ptx) {
        let message = format!("the code needs PTX {version}, which the back end cannot write in the header");
        trace.found(PTX_VERSION_TOO_LOW, Outcome::Repaired, Place::default(), message);
        return Ok(());
    }
    // A back end that is not told a version takes the first that had the target.
    let facts = lowering.toolbox.lock().tools.get(&toolchain.ptxas.id()).and_then(|facts| facts.ptxas.clone());
    let default = facts.and_then(|facts| facts.targets.get(&target.sm).copied());
    let Some(default) = default.filter(|default| target.cpu == target.sm && *default < target.backend_ptx) else {
        return Ok(());
    };
    let compiler =
        Compiler { cpu: Cpu { ptx: default, ..target.into() }, ..lowering.backend(&prepared.needs.backend_options)? };
    let mut module = compiler.backend.load("module", &prepared.bitcode, compiler.cpu)?;
    let has_inline_assembly = module.has_inline_assembly()?;
    let is_too_low = match (compiler.emit(module), lowering.ptxas()?) {
        (Err(Failure::Unavailable(error)), _) => return Err(error),
        (Err(failure), _) => failure.is_deterministic(),
        (Ok(low), Some(ptxas)) if has_inline_assembly => {
            ptxas.assemble(&low, target.sm)?.is_err_and(|rejection| rejection.needed_version().is_some())
        }
        (Ok(_), _) => false,
    };
    if is_too_low {
        let message = format!(
            "the code does not compile under the default PTX version for {}; give `llc` a later one with `-mattr=+ptxNN`",
            target.sm
        );
        trace.found(PTX_VERSION_TOO_LOW, Outcome::Warning, Place::default(), message);
    }
    Ok(())
}
