//! Derives again what a project's lock says beyond the built-in one, so that an edit by hand does not last.

use super::References;
use super::completion::{complete, inherit, lock_targets};
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::spec::{IntrinsicFacts, Project};

fn code(facts: &IntrinsicFacts, sm: Sm) -> Option<&Option<String>> {
    facts.targets.get(&sm)?.as_ref().map(|derived| &derived.code)
}

/// Corrects the toolbox's facts. Unless `is_thorough`, it installs nothing, and is silent about what it cannot check.
pub fn audit_lock(toolbox: &Toolbox, is_thorough: bool) -> Result<()> {
    let project = &toolbox.project;
    if !project.has_own_lock()? || !project.matrix.has_pinned_toolchain() {
        return Ok(());
    }
    let catalogue = project.catalogue()?;
    let calls = catalogue.calls(catalogue.shims());
    toolbox.facts.load(project, &calls)?;
    let (lock, built_in) = (toolbox.lock(), Project::open(None, project.matrix.hosts)?.read_lock()?);
    let references = References::for_lock(toolbox, is_thorough)?;

    let targets = &project.matrix.targets;
    let is_explained = |stored: &IntrinsicFacts, base: &IntrinsicFacts| {
        let base = inherit(base, targets, 0);
        let agrees = |sm: &Sm| !stored.targets.contains_key(sm) || code(stored, *sm) == code(&base, *sm);
        stored.effects == base.effects && targets.iter().all(agrees)
    };
    let mut own = Vec::from_iter(calls.iter().map(|call| (*call, built_in.intrinsics.get(call))));
    own.retain(|(call, base)| {
        lock.intrinsics.get(call).is_some_and(|stored| !base.is_some_and(|base| is_explained(stored, base)))
    });
    if own.is_empty() {
        return Ok(());
    }
    let mut unchecked = own.len();
    if references.is_complete() {
        let targets = lock_targets(&references, &[])?;
        let lacks_fallback = references.fallback()?.is_some_and(|fallback| fallback.tools.is_empty());
        own.retain(|(_, base)| {
            !(lacks_fallback && base.is_some_and(|base| targets.iter().any(|sm| base.leaves_open(*sm))))
        });
        for ((call, _), fresh) in own.iter().zip(complete(&references, &own, &targets)?) {
            let mut stored = lock.intrinsics[*call].clone();
            // The PTX of an LLVM that has left the matrix stays, so that generated code does not change.
            let Some(fresh) = fresh.filter(|fresh| fresh.reference == stored.reference) else { continue };
            for sm in targets.iter().filter(|sm| code(&lock.intrinsics[*call], **sm) != code(&fresh, **sm)) {
                stored.targets.insert(*sm, fresh.targets[sm].clone());
            }
            toolbox.facts.set_derived(call, IntrinsicFacts { effects: fresh.effects, ..stored });
            unchecked -= 1;
        }
    }
    if unchecked > 0 && is_thorough {
        let calls = text::count(unchecked, "intrinsic call");
        progress::warn(&format!(
            "the lock's PTX for {calls} is not checked: the tools that derived it are not at hand"
        ));
    }
    Ok(())
}
