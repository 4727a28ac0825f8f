//! Chooses a module's dialect, and says whether its text must be translated.

use super::codes;
use super::pipeline::Lowering;
use crate::base::error::Result;
use crate::dialect::{self, ForeignCall, Provenance, Translation, WRAPPING_UPDATES};
use crate::finding::Outcome;
use crate::spec::{Dialect, Tool};
use crate::worker::RemoteModule;

/// `None` if the module means to the LLVM `tool` what it should.
pub fn translation(
    lowering: &Lowering,
    module: &mut RemoteModule,
    provenance: &Provenance,
    tool: &Tool,
) -> Result<Option<Translation>> {
    let dialect = lowering.job.dialect.unwrap_or_else(|| provenance.dialect());
    if let Some(place) = provenance.sequential_update.clone().filter(|_| lowering.job.dialect.is_none()) {
        let message = "clang writes CUDA's relaxed atomics as `seq_cst`, so each gets a fence; if none is truly \
                       `seq_cst`, pass `--dialect cuda`";
        lowering.found(codes::CUDA_ATOMICS_FENCED, Outcome::Warning, place, message.to_owned());
    }
    let has_foreign_calls = module.undefined()?.iter().any(|name| dialect::is_translated(name));
    if dialect == Dialect::Llvm && !has_foreign_calls {
        return Ok(None);
    }
    if has_foreign_calls {
        lowering.record(dialect::foreign_calls(&module.text()?).into_iter().map(finding).collect())?;
    }
    let name = format!("llvm.nvvm.atomic.load.{}.p0", WRAPPING_UPDATES[0].1);
    let sample = format!("declare i32 @{name}(ptr, i32)");
    let mut sample = lowering.llvm(tool)?.load("sample", sample.as_bytes(), lowering.context.target.into())?;
    let has_wrapping_intrinsics = sample.declaration(&name)?.is_some_and(|declared| declared.is_known);
    Ok(Some(Translation { dialect, has_wrapping_intrinsics }))
}

fn finding(ForeignCall { place, name, fault }: ForeignCall) -> crate::finding::Finding {
    match fault {
        Some(fault) => codes::INTRINSIC_UNAVAILABLE.finding(Outcome::Refused, place, format!("`{name}` {fault}")),
        None => {
            let message = format!("only libNVVM knows `{name}`, and LLVM would emit a call of an external function");
            codes::INTRINSIC_UNKNOWN.finding(Outcome::Repaired, place, message)
        }
    }
}
