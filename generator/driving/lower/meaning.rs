//! Chooses a module's dialect, and says whether its calls must be translated.

use super::codes;
use super::{Lowering, Trace};
use crate::base::error::Result;
use crate::base::finding::{Outcome, Place};
use crate::driving::worker::RemoteModule;
use crate::rewriting::dialect::{self, ForeignCall, Provenance, Translation, WRAPPING_UPDATES};
use crate::shims::spec::{Dialect, Tool};

/// The dialect of the main module. A host's front end makes a source file's IR mean what the LangRef says.
pub fn dialect(lowering: &Lowering, trace: &mut Trace, provenance: &Provenance) -> Dialect {
    if lowering.job.front_end.is_some() {
        return Dialect::Llvm;
    }
    if lowering.job.dialect.is_none() {
        provenance.sequential_update.iter().for_each(|place| warn_of_fences(trace, place.clone()));
    }
    provenance.dialect(lowering.job.dialect)
}

pub fn warn_of_fences(trace: &mut Trace, place: Place) {
    let message = "clang writes CUDA's relaxed atomics as `seq_cst`, so each gets a fence; if none is truly \
                   `seq_cst`, pass `--dialect cuda`";
    trace.found(codes::CUDA_ATOMICS_FENCED, Outcome::Warning, place, message.to_owned());
}

/// The translation that the module's calls need for the LLVM `tool`, if they need one.
pub fn translation(
    lowering: &Lowering,
    trace: &mut Trace,
    module: &mut RemoteModule,
    tool: &Tool,
) -> Result<Option<Translation>> {
    if !module.undefined()?.iter().any(|name| dialect::is_translated(name)) {
        return Ok(None);
    }
    trace.record(dialect::foreign_calls(&module.text()?).into_iter().map(finding).collect())?;
    let name = format!("llvm.nvvm.atomic.load.{}.p0", WRAPPING_UPDATES[0].1);
    let sample = format!("declare i32 @{name}(ptr, i32)");
    let mut sample = lowering.llvm(tool)?.load("sample", sample.as_bytes(), lowering.context.target.into())?;
    let has_wrapping_intrinsics = sample.declaration(&name)?.is_some_and(|declared| declared.is_known);
    Ok(Some(Translation { has_wrapping_intrinsics }))
}

fn finding(ForeignCall { place, name, fault }: ForeignCall) -> crate::base::finding::Finding {
    match fault {
        Some(fault) => codes::INTRINSIC_UNAVAILABLE.finding(Outcome::Refused, place, format!("`{name}` {fault}")),
        None => {
            let message = format!("only libNVVM knows `{name}`, and LLVM would emit a call of an external function");
            codes::INTRINSIC_UNKNOWN.finding(Outcome::Repaired, place, message)
        }
    }
}
