//! Writes the reverts that replace one of Julia's own methods on some devices.

use super::julias::{self, Julia};
use super::targets::{Tier, tiers};
use crate::base::error::Result;
use crate::shims::emit::comment;
use crate::shims::hosts::julia::JuliaHost;
use crate::shims::spec::Revert;

/// The Julia methods that the revert defines.
pub fn methods(revert: &Revert) -> &[String] {
    if revert.reproducer.host == Some(&JuliaHost) { &revert.actions.override_source } else { &[] }
}

/// Writes the revert's reason as a comment, and its methods for the Julias where it applies.
pub fn write(revert: &Revert, julias: &[Julia]) -> Result<String> {
    let code = julias::choose(julias, |julia| {
        let applies = tiers(julia.contexts.iter().map(|context| (context, revert.when.holds(context))));
        let Some(condition) = condition(&applies) else { return Ok("nothing".to_owned()) };
        let methods = methods(revert).iter();
        Ok(itertools::join(methods.map(|method| format!("@override ({condition}) {}", method.trim())), "\n"))
    })?;
    let heading = format!("{}\n{}", revert.name, revert.reason.trim().replace(". ", ".\n"));
    Ok(format!("{}\n{code}", comment(&heading, "# ")))
}

/// Writes a condition that holds on the tiers whose value is true. Returns `None` if there are none.
fn condition(tiers: &[Tier<bool>]) -> Option<String> {
    let (tier, rest) = tiers.split_first()?;
    let own = &tier.condition;
    match (tier.value, condition(rest)) {
        (true, _) if rest.is_empty() => Some("true".to_owned()),
        (true, None) => Some(own.clone()),
        (true, Some(others)) => Some(format!("({own} || {others})")),
        (false, Some(others)) if others == "true" => Some(format!("!({own})")),
        (false, others) => others.map(|others| format!("!({own}) && {others}")),
    }
}
