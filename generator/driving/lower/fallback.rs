//! What is left when a back end has aborted, or has written what ptxas rejects: to ask less of it, or to say where.

use super::codes::{COMPILER_FAILURE, PTXAS_REJECTS};
use super::job::Validate;
use super::pipeline::Lowering;
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome};
use crate::base::symbol;
use crate::languages::PtxVersion;
use crate::rewriting::conservative::Form;

/// A conservative form is used only where validation will judge it, and not where a repair was left out on purpose.
pub fn emit(lowering: &Lowering, bitcode: &mut Vec<u8>, least: Option<PtxVersion>, reason: Finding) -> Result<String> {
    let (job, backend) = (lowering.job, &lowering.context.toolchain.backend);
    let may_help = [COMPILER_FAILURE.name, PTXAS_REJECTS.name].contains(&&*reason.code);
    let is_wanted = matches!(job.validate, Validate::Enforce { .. }) && job.off.is_empty();
    let reason = with_culprit(lowering, bitcode, reason)?;
    // The function that is known to fail may not be the only one.
    let scopes =
        Some(reason.place.function.clone()).filter(|name| !name.is_empty()).into_iter().map(Some).chain([None]);
    for (function, form) in itertools::iproduct!(scopes, [Form::Lanes, Form::Widened]).filter(|_| may_help && is_wanted)
    {
        let mut module = lowering.load(backend, bitcode)?;
        let names = Vec::from_iter(function.clone());
        let Ok(rewritten) = module.make_conservative(names, form).and_then(|()| module.bitcode()) else { continue };
        let Ok(text) = lowering.emit(module, least)? else { continue };
        let subject = function.map_or("the module".to_owned(), |name| format!("`{}`", symbol::readable(&name)));
        let note = format!("LLVM cannot compile {subject} as it is, so it is compiled with {form}");
        lowering.notes.borrow_mut().push(note);
        lowering.trace.borrow_mut().findings.insert(Finding { outcome: Outcome::Repaired, ..reason });
        *bitcode = rewritten;
        return Ok(text);
    }
    Err(lowering.refusal_for(reason))
}

fn with_culprit(lowering: &Lowering, bitcode: &[u8], reason: Finding) -> Result<Finding> {
    if reason.code != COMPILER_FAILURE.name || !lowering.job.finds_culprit {
        return Ok(reason);
    }
    let found = lowering.load(&lowering.context.toolchain.backend, bitcode)?.find_culprit();
    Ok(match found.ok().flatten() {
        Some((place, culprit)) => {
            Finding { place, message: format!("{}; it fails at {culprit}", reason.message), ..reason }
        }
        None => reason,
    })
}
