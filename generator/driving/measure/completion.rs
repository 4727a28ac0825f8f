//! Extends what the lock knows about calls to more targets. The result depends on the matrix, and not on which
//! command asked first.

use super::{References, derive};
use crate::base::error::Result;
use crate::languages::Sm;
use crate::shims::spec::{Call, IntrinsicFacts};
use std::collections::BTreeSet;

/// The wanted targets, and those of the matrix that any ptxas knows.
pub fn lock_targets(references: &References, wanted: &[Sm]) -> Result<Vec<Sm>> {
    let mut targets: BTreeSet<Sm> = wanted.iter().copied().collect();
    for &sm in &references.toolbox.project.matrix.targets {
        targets.extend(references.assembler_for(sm)?.map(|_| sm));
    }
    Ok(targets.into_iter().collect())
}

/// The facts for each call on all the targets, given those that are known, or `None` if no LLVM has it.
pub fn complete(
    references: &References,
    calls: &[(&Call, Option<&IntrinsicFacts>)],
    targets: &[Sm],
) -> Result<Vec<Option<IntrinsicFacts>>> {
    let newest = references.newest_major();
    let mut found = Vec::from_iter(calls.iter().map(|(_, known)| known.map(|it| inherit(it, targets, newest))));
    let is_whole = |facts: &IntrinsicFacts| targets.iter().all(|sm| facts.targets.get(sm).is_some_and(Option::is_some));
    fill_in(references, calls, &mut found, targets, |_, facts| Ok(!facts.is_some_and(is_whole)))?;

    let is_unusable = |index: usize, facts: Option<&IntrinsicFacts>| match (calls[index].1, facts) {
        (Some(known), facts) => {
            let lacks = |sm: &Sm| facts.is_none_or(|facts| facts.targets.get(sm).is_none_or(Option::is_none));
            Ok(targets.iter().any(|sm| known.leaves_open(*sm) && lacks(sm)))
        }
        (None, Some(facts)) => Ok(facts.least_sm().is_none()),
        // A mistyped name is not worth a download.
        (None, None) => Ok(References::new(references.toolbox, false)?.declaration(calls[index].0)?.is_some()),
    };
    if let Some(fallback) = references.fallback()? {
        fill_in(&fallback, calls, &mut found, targets, is_unusable)?;
    }

    let ptxas = references.ptxas_version()?;
    for (facts, (_, known)) in found.iter_mut().zip(calls) {
        let Some(facts) = facts else { continue };
        // A target that was not asked about now still lacks the instruction, unless a newer ptxas may accept it.
        let earlier = known.iter().filter(|known| known.ptxas >= ptxas).flat_map(|known| known.targets.keys());
        for sm in targets.iter().chain(earlier) {
            facts.targets.entry(*sm).or_insert(None);
        }
        facts.ptxas = facts.ptxas.take().max(ptxas.clone());
    }
    Ok(found)
}

/// Where the facts come from a newer LLVM than any at hand, a new target takes the PTX of the nearest older one.
pub fn inherit(known: &IntrinsicFacts, targets: &[Sm], newest_llvm: u64) -> IntrinsicFacts {
    let mut facts = known.clone();
    if known.reference.major > newest_llvm {
        for sm in targets {
            facts.targets.entry(*sm).or_insert_with(|| known.inherited(*sm).cloned());
        }
    }
    facts
}

/// Derives the calls that still lack a target. Existing PTX stays, and the effects are those of the newest LLVM.
fn fill_in(
    references: &References,
    calls: &[(&Call, Option<&IntrinsicFacts>)],
    found: &mut [Option<IntrinsicFacts>],
    targets: &[Sm],
    is_open: impl Fn(usize, Option<&IntrinsicFacts>) -> Result<bool>,
) -> Result<()> {
    let mut open = Vec::new();
    for (index, facts) in found.iter().enumerate() {
        open.extend(is_open(index, facts.as_ref())?.then_some(index));
    }
    let derived = derive(references, &Vec::from_iter(open.iter().map(|index| calls[*index].0)), targets)?;
    for (index, derived) in open.into_iter().zip(derived) {
        match (&mut found[index], derived) {
            (Some(facts), Some(derived)) => {
                if facts.reference < derived.reference {
                    (facts.effects, facts.reference) = (derived.effects, derived.reference.clone());
                }
                facts.targets.retain(|_, derived| derived.is_some());
                facts.extend_missing(derived);
            }
            (slot @ None, derived) => *slot = derived,
            (Some(_), None) => {}
        }
    }
    Ok(())
}
