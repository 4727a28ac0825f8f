//! Measures the facts about intrinsic calls that dispatch needs for some contexts, and adds them to the lock.

use super::completion::{complete, lock_targets};
use super::support::covers;
use super::{Fault, References, support};
use crate::base::error::{Error, Result};
use crate::base::{progress, text};
use crate::driving::toolchain::{Toolbox, targets_beyond};
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use crate::shims::spec::{Call, IntrinsicFacts, Tool};
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// Measures the calls for the contexts. A tool is installed only if the lock lacks one of its answers.
pub fn measure_calls(toolbox: &Toolbox, contexts: &[Context], calls: &[&Call], may_install: bool) -> Result<()> {
    if let Some((call, fault)) = calls.iter().find_map(|call| Some((call, Fault::of(call)?))) {
        return Err(Error::new(at_caller(toolbox, call, fault.explain(call))?));
    }
    toolbox.facts.load(&toolbox.project, calls)?;
    derive_missing(toolbox, &Vec::from_iter(contexts.iter().map(|context| context.target.sm)), calls, may_install)?;

    let mut roles: IndexMap<&Tool, BTreeSet<Sm>> = IndexMap::new();
    for context in contexts.iter().filter(|context| context.toolchain.front.has_llvm()) {
        roles.entry(&context.toolchain.front).or_default();
        context.emitters().for_each(|tool| roles.entry(tool).or_default().extend([context.target.sm]));
    }
    for (tool, emitted) in roles {
        let (id, emitted) = (tool.id(), Vec::from_iter(emitted));
        let lacking = |call: &&Call| {
            let lock = toolbox.lock();
            let facts = &lock.intrinsics[*call];
            (!facts.support.get(&id).is_some_and(|support| covers(support, facts, &emitted)))
                .then(|| ((*call).clone(), facts.clone()))
        };
        let owned: Vec<(Call, IntrinsicFacts)> = calls.iter().filter_map(lacking).collect();
        if owned.is_empty() {
            continue;
        }
        // This machine's own LLVM is measured with no download, and so with ptxas only if that is there.
        let references = References::for_lock(toolbox, may_install && tool.is_pinned())?;
        let asked: Vec<_> = owned.iter().map(|(call, facts)| (call, facts)).collect();
        for ((call, _), measured) in asked.iter().zip(support(&references, tool, &asked, &emitted)?) {
            toolbox.facts.add_support(call, tool, measured);
        }
    }
    Ok(())
}

/// Derives the project's own calls for the targets outside the matrix that inherit nothing, as sm_103a does not from
/// sm_100a. The calls must have been measured for the matrix. Under `--offline` the lock serves as it is.
pub fn measure_beyond(toolbox: &Toolbox) -> Result<()> {
    if toolbox.settings.offline || !toolbox.project.matrix.has_pinned_toolchain() {
        return Ok(());
    }
    let mut by_targets: IndexMap<BTreeSet<Sm>, Vec<&Call>> = IndexMap::new();
    for (call, targets) in targets_beyond(&toolbox.project, &toolbox.lock())? {
        by_targets.entry(targets).or_default().push(call);
    }
    by_targets
        .into_iter()
        .try_for_each(|(targets, calls)| derive_missing(toolbox, &Vec::from_iter(targets), &calls, true))
}

fn derive_missing(toolbox: &Toolbox, wanted: &[Sm], calls: &[&Call], may_install: bool) -> Result<()> {
    let (lock, ptxas) = (toolbox.lock(), References::lock_ptxas(toolbox)?);
    let is_derived = |facts: &IntrinsicFacts| {
        wanted.iter().all(|sm| facts.targets.get(sm).is_some_and(|derived| derived.is_some() || facts.ptxas >= ptxas))
    };
    let known = calls.iter().map(|call| (*call, lock.intrinsics.get(call)));
    let underived = Vec::from_iter(known.filter(|(_, facts)| !facts.is_some_and(is_derived)));
    if underived.is_empty() {
        return Ok(());
    }
    if toolbox.settings.offline && may_install {
        // What goes into the lock must not depend on what happens to be installed.
        toolbox.installer.require(newest_pinned_llvm(toolbox).into_iter().chain([&toolbox.project.matrix.ptxas]))?;
    }
    let label = format!("Deriving PTX for {}", text::count(underived.len(), "intrinsic call"));
    let _bar = progress::bar(label, underived.len());
    // A toolchain that downloads nothing may have only this machine's own LLVM. No command saves what that derives.
    let references = if may_install { References::for_lock(toolbox, true) } else { References::new(toolbox, false) }?;
    let targets = lock_targets(&references, wanted)?;
    let is_open = |facts: &IntrinsicFacts| targets.iter().any(|sm| facts.leaves_open(*sm));
    if toolbox.settings.offline && may_install && underived.iter().filter_map(|(_, facts)| *facts).any(is_open) {
        toolbox.installer.require(&references.fallback_llvm()?)?;
    }
    let completed = complete(&references, &underived, &targets)?;
    let mut unknown = Vec::new();
    for ((call, _), facts) in underived.iter().zip(completed) {
        match facts {
            Some(facts) => toolbox.facts.set_derived(call, facts),
            None => unknown.push(at_caller(toolbox, call, references.explain_unknown(call)?)?),
        }
    }
    if unknown.is_empty() { Ok(()) } else { Err(Error::new(unknown.join("\nerror: "))) }
}

/// Places the message at a lowering that makes the call.
fn at_caller(toolbox: &Toolbox, call: &Call, message: String) -> Result<String> {
    let mut lowerings = toolbox.project.catalogue()?.variants().flat_map(|(_, variant)| &variant.lowerings);
    let caller = lowerings.find(|lowering| lowering.calls.contains(call));
    Ok(caller.map_or(message.clone(), |it| Error::from(it.location.narrowed_to(&call.name).error(message)).to_string()))
}

fn newest_pinned_llvm(toolbox: &Toolbox) -> Option<&Tool> {
    let llvms = toolbox.project.matrix.tools().into_iter().filter(|tool| tool.llvm_major().is_some());
    llvms.max_by_key(|tool| tool.llvm_major())
}
