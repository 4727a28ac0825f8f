//! Has the worker repair the module, and gathers what it reports.

use super::codes::LINE_TABLES_DEBUG;
use super::job::Emit;
use super::libraries;
use super::pipeline::Lowering;
use crate::base::error::{Error, Result};
use crate::base::finding::{Outcome, Place};
use crate::driving::worker::RemoteModule;
use crate::languages::{PtxVersion, ptx};
use crate::rewriting::repair::{self, Request, Stage};

/// Returns the least PTX version that the repairs need. A stage may run again after code is linked in.
pub fn apply(lowering: &Lowering, module: &mut RemoteModule, stage: Stage) -> Result<Option<PtxVersion>> {
    let (target, job) = (lowering.context.target, lowering.job);
    let report = module.repair(Request {
        stage,
        sm: target.sm,
        ptx_limit: target.ptx_limit,
        backend_layout: if stage == Stage::Early { lowering.backend_layout()? } else { None },
        relocatable: job.relocatable,
        emits_ir: job.emit != Emit::Ptx,
        off: job.off.to_vec(),
        comparison_passes: job.is_checking.then(|| job.passes.to_owned()).filter(|passes| !passes.is_empty()),
    })?;
    lowering.directives.borrow_mut().extend(report.directives);
    lowering.declared_early.borrow_mut().extend(report.declared_early);
    lowering.hidden.borrow_mut().extend(report.hidden);
    lowering.notes.borrow_mut().extend(report.notes);
    lowering.trace.borrow_mut().has_back_end_failed |= report.has_back_end_failed;
    lowering.record(Vec::from_iter(report.findings))?;
    if report.needs_libdevice {
        libraries::link_after_optimiser(lowering, module)?;
    }
    Ok(report.least_ptx)
}

/// Repairs the PTX, and adds the directives that the back end could not write.
pub fn complete(lowering: &Lowering, emitted: String) -> Result<String> {
    let emits_ir = lowering.job.emit != Emit::Ptx;
    let (emitted, findings) =
        repair::repair_ptx(emitted, &lowering.declared_early.borrow(), lowering.job.off, emits_ir);
    lowering.record(findings)?;
    let emitted = match ptx::without_debug_flag(&emitted).filter(|_| !lowering.is_debug_build.get()) {
        Some(optimised) => {
            let cause = "for line tables alone the back end writes `debug` on the `.target` line, which switches \
                         ptxas's optimiser off";
            let remedy = if emits_ir { "remove it from the PTX" } else { "`lower` keeps the lines and drops the flag" };
            let message = format!("{cause}; {remedy}");
            if emits_ir {
                lowering.notes.borrow_mut().push(message.clone());
            }
            lowering.found(LINE_TABLES_DEBUG, Outcome::Warning, Place::default(), message);
            optimised
        }
        None => emitted,
    };
    lowering.directives.borrow().iter().try_fold(emitted, |text, (kernel, directive)| {
        ptx::with_directive(&text, kernel, directive).ok_or_else(|| {
            Error::refusal(format!(
                "in function `{kernel}`: the back end renames it, so it cannot be given `{directive}`; use a plain name"
            ))
        })
    })
}
