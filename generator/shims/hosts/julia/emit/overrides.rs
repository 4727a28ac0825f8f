//! Writes the reverts that replace one of Julia's own methods on some devices.

use super::julias::{self, Julia};
use super::targets::tiers;
use crate::base::error::Result;
use crate::languages::Sm;
use crate::shims::emit::comment;
use crate::shims::emit::tiers::Tier;
use crate::shims::hosts::julia::JuliaHost;
use crate::shims::spec::Revert;

/// The Julia methods that the revert defines.
pub fn methods(revert: &Revert) -> &[String] {
    if revert.reproducer.host == Some(&JuliaHost) { &revert.actions.override_source } else { &[] }
}

/// Writes the revert's reason as a comment, and its methods for the Julias where it applies.
pub fn write(revert: &Revert, julias: &[Julia]) -> Result<String> {
    let code = julias::choose(julias, |julia| {
        let applies = tiers(julia.contexts.iter().map(|context| (context.target.sm, revert.when.holds(context))));
        let Some(condition) = condition(&applies) else { return Ok("nothing".to_owned()) };
        let methods = methods(revert).iter();
        Ok(itertools::join(methods.map(|method| format!("@override ({condition}) {}", method.trim())), "\n"))
    })?;
    let heading = format!("{}\n{}", revert.name, revert.reason.trim().replace(". ", ".\n"));
    Ok(format!("{}\n{code}", comment(&heading, "# ")))
}

/// Writes a condition that holds on the tier whose value is true, if there is one.
fn condition(tiers: &[Tier<Sm, bool>]) -> Option<String> {
    match tiers {
        [first, _] if first.value => Some(first.condition.clone()),
        [first, _] => Some(format!("!({})", first.condition)),
        _ => tiers[0].value.then(|| "true".to_owned()),
    }
}
