//! Gives one module, before it is linked, the meaning that its own front end intends.

use super::provenance;
use crate::languages::{Sm, Space};
use crate::rewriting::dialect::{self, Restatement};
use crate::rewriting::llvm::LoadedModule;
use crate::shims::spec::Dialect;
use std::borrow::Cow;

/// Restates a module that is fresh from parsing `source`. If its dialect changes anything, this returns the text to
/// read in the module's place.
pub fn restate(module: &mut LoadedModule, source: &[u8], dialect: Dialect, sm: Sm) -> Result<Option<String>, String> {
    let hidden = dialect::hide_scoped(source);
    let has_lost_intrinsics = matches!(hidden, Cow::Owned(_))
        && !module.functions().into_iter().any(|function| dialect::is_scoped_intrinsic(&function.name()));
    if has_lost_intrinsics {
        *module = module.read_library("module", &hidden)?;
    }
    let provenance = provenance::of(module);
    for variable in module.variables() {
        let is_shared = variable.ty().address_space() == Some(Space::Shared.number());
        if let Some(zeros) = variable.initialiser().filter(|initial| is_shared && initial.is_zero())
            && provenance.has_placeholder_zeros(&variable.name())
        {
            variable.set_initialiser(zeros.ty().undefined());
        }
    }
    module.keep_host_symbols();
    let restatement = Restatement::of(dialect, provenance.author(), sm);
    Ok((has_lost_intrinsics || restatement != Restatement::default()).then(|| restatement.apply(&module.to_text())))
}
