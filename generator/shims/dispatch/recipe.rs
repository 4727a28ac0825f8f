//! Collects the reverts that apply to a context, and applies them to a pass pipeline.

use crate::base::error::{Error, Result};
use crate::shims::spec::{Actions, PassList, Revert};

/// The optimiser does not recognise a function whose name has this prefix.
const OPAQUE_PREFIX: &str = "ptxshim.opaque.";

pub struct Recipe<'a> {
    pub reverts: Vec<&'a Revert>,
}

impl Recipe<'_> {
    /// Collects one action's entries from all the reverts, in order.
    pub fn all(&self, action: fn(&Actions) -> &Vec<String>) -> Vec<String> {
        self.reverts.iter().flat_map(|revert| action(&revert.actions)).cloned().collect()
    }

    /// Applies the reverts to the pipeline `written`. `expand` lists the passes of an alias such as `default<O2>`, and
    /// is called only if one of them may have to be dropped.
    pub fn pipeline(&self, written: &str, expand: impl FnOnce(&str) -> Result<String>) -> Result<String> {
        let parse = |text: &str| text.parse::<PassList>().map_err(Error::new);
        let unwanted = self.all(|actions| &actions.leave_out);
        let without = |mut list: PassList| {
            unwanted.iter().for_each(|pass| list.leave_out(pass));
            list
        };
        let mut passes = without(parse(written)?);
        if passes.has_alias() && self.reverts.iter().any(|revert| may_be_in_defaults(revert)) {
            let full = parse(&expand(&passes.to_string())?)?;
            passes = Some(without(full.clone())).filter(|reduced| *reduced != full).unwrap_or(passes);
        }
        let (before, after) = (self.all(|actions| &actions.run_before), self.all(|actions| &actions.run_after));
        let parts = before.into_iter().chain([passes.to_string()]).chain(after).filter(|part| !part.is_empty());
        Ok(nested(parts.collect()))
    }
}

/// The name under which a hidden function passes through the optimiser.
pub fn opaque_name(name: &str) -> String {
    format!("{OPAQUE_PREFIX}{name}")
}

/// Whether the revert's passes may be in a default pipeline. One that the reproducer has to ask for by name is not.
fn may_be_in_defaults(revert: &Revert) -> bool {
    let asked = revert.reproducer.passes.as_deref().and_then(|passes| passes.parse::<PassList>().ok());
    let asked = asked.unwrap_or_default();
    revert.actions.leave_out.iter().any(|unwanted| asked.leaves().iter().all(|pass| pass.name != *unwanted))
}

/// Joins the parts into one pipeline. LLVM takes a pipeline's level from its first pass, and accepts passes of any
/// level after a module pass.
fn nested(parts: Vec<String>) -> String {
    match &parts[..] {
        [] | [_] => parts.concat(),
        _ => format!("no-op-module,{}", itertools::join(parts, ",")),
    }
}
