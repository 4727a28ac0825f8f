//! Has the worker repair the module, and gathers what it reports.

use super::codes::LINE_TABLES_DEBUG;
use super::libraries;
use super::{Lowering, Trace};
use crate::base::error::{Error, Result};
use crate::base::finding::{Outcome, Place};
use crate::driving::worker::RemoteModule;
use crate::languages::{PtxVersion, ptx};
use crate::rewriting::{RepairRequest, Stage, repair_ptx};
use std::collections::BTreeSet;
use std::ops::AddAssign;

/// What the rewrites of a module require of the stages that follow.
#[derive(Default)]
pub struct Needs {
    pub least_ptx: Option<PtxVersion>,
    /// The intrinsics to hide from the optimiser.
    pub hidden: BTreeSet<String>,
    /// Kernels, each with a directive that the back end cannot write.
    directives: Vec<(String, String)>,
    /// Variables whose `.extern` declaration must be made to match their definition.
    declared_early: Vec<String>,
    /// The options that the back end must run with, besides those of the reverts.
    pub backend_options: Vec<String>,
}

/// From this release on, the back end's straight-line strength reduction takes time and memory quadratic in a
/// function's address computations. No probe could tell without taking as long.
const FIRST_QUADRATIC_LLVM: u64 = 22;

/// The pass takes about ten seconds on this many, and runs past the default time limit on four times as many.
const ADDRESS_LIMIT: usize = 3000;

impl Needs {
    pub fn ptx(least_ptx: Option<PtxVersion>) -> Self {
        Self { least_ptx, ..Self::default() }
    }
}

impl AddAssign for Needs {
    fn add_assign(&mut self, more: Self) {
        self.least_ptx = self.least_ptx.max(more.least_ptx);
        self.hidden.extend(more.hidden);
        self.directives.extend(more.directives);
        self.declared_early.extend(more.declared_early);
        self.backend_options.extend(more.backend_options);
    }
}

/// Runs the repairs of one stage. A stage may run again after code is linked in.
pub fn apply(lowering: &Lowering, trace: &mut Trace, module: &mut RemoteModule, stage: Stage) -> Result<Needs> {
    let (target, job) = (lowering.context.target, lowering.job);
    let report = module.repair(RepairRequest {
        stage,
        sm: target.sm,
        ptx_limit: target.ptx_limit,
        backend_layout: if stage == Stage::Early { lowering.backend_layout()? } else { None },
        relocatable: job.relocatable,
        emits_ir: job.emit.is_ir(),
        off: job.off.to_vec(),
        comparison_passes: (job.is_checking && !job.passes.is_empty()).then(|| job.passes.to_owned()),
    })?;
    trace.notes.extend(report.notes);
    trace.has_back_end_failed |= report.has_back_end_failed;
    trace.record(Vec::from_iter(report.findings))?;
    if report.needs_libdevice {
        libraries::link_after_optimiser(lowering, trace, module)?;
    }
    let mut backend_options = Vec::new();
    if report.most_addresses > ADDRESS_LIMIT && lowering.context.backend.major >= FIRST_QUADRATIC_LLVM {
        let option = "-opt-disable=slsr";
        trace.notes.push(format!(
            "a function is too large for LLVM's strength reduction, so the back end runs with `{option}`"
        ));
        backend_options.push(option.to_owned());
    }
    Ok(Needs {
        backend_options,
        least_ptx: report.least_ptx,
        hidden: report.hidden.into_iter().collect(),
        directives: report.directives.into_iter().collect(),
        declared_early: report.declared_early.into_iter().collect(),
    })
}

/// Repairs the PTX, and adds the directives that the back end could not write.
pub fn complete(
    lowering: &Lowering,
    trace: &mut Trace,
    emitted: String,
    needs: &Needs,
    is_debug_build: bool,
) -> Result<String> {
    let emits_ir = lowering.job.emit.is_ir();
    let (emitted, findings) = repair_ptx(&emitted, &needs.declared_early, lowering.job.off, emits_ir);
    trace.record(findings)?;
    let emitted = match ptx::without_debug_flag(&emitted) {
        Some(optimised) if !is_debug_build => {
            let cause = "for line tables alone the back end writes `debug` on the `.target` line, which switches \
                         ptxas's optimiser off";
            let remedy = if emits_ir { "remove it from the PTX" } else { "`lower` keeps the lines and drops the flag" };
            let message = format!("{cause}; {remedy}");
            if emits_ir {
                trace.notes.push(message.clone());
            }
            trace.found(LINE_TABLES_DEBUG, Outcome::Warning, Place::default(), message);
            optimised
        }
        _ => emitted,
    };
    needs.directives.iter().try_fold(emitted, |text, (kernel, directive)| {
        ptx::with_directive(&text, kernel, directive).ok_or_else(|| {
            Error::refusal(format!(
                "in function `{kernel}`: the back end renames it, so it cannot be given `{directive}`; use a plain name"
            ))
        })
    })
}
