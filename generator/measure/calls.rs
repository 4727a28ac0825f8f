//! Measures the facts about intrinsic calls that dispatch needs for some contexts, and adds them to the lock.

use super::support::covers;
use super::{References, derive, measure_tool, support};
use crate::base::error::{Error, Result};
use crate::base::{progress, text};
use crate::dispatch::Context;
use crate::spec::{Call, IntrinsicFacts, Sm, Tool};
use crate::toolchain::Toolbox;
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// Installs a tool only if the lock lacks one of its answers.
pub fn measure_calls(toolbox: &Toolbox, contexts: &[Context], calls: &[&Call], may_install: bool) -> Result<()> {
    toolbox.facts.load(&toolbox.project, calls)?;
    let targets: Vec<Sm> =
        contexts.iter().map(|context| context.target.sm).collect::<BTreeSet<_>>().into_iter().collect();
    let ptxas = measure_tool(toolbox, &toolbox.project.matrix.ptxas)?.version;
    let is_derived = |facts: &IntrinsicFacts| {
        targets.iter().all(|sm| facts.targets.get(sm).is_some_and(|derived| derived.is_some() || facts.ptxas >= ptxas))
    };
    let underived: Vec<&Call> =
        calls.iter().copied().filter(|call| !toolbox.lock().intrinsics.get(call).is_some_and(is_derived)).collect();
    if !underived.is_empty() {
        if toolbox.settings.offline && may_install {
            // What goes into the lock must not depend on what happens to be installed.
            toolbox
                .installer
                .require(newest_pinned_llvm(toolbox).into_iter().chain([&toolbox.project.matrix.ptxas]))?;
        }
        let _bar = progress::bar(
            format!("Deriving PTX for {}", text::count(underived.len(), "intrinsic call")),
            underived.len(),
        );
        let references = References::new(toolbox, may_install)?;
        let answers = derive(&references, &underived, &targets)?;
        let mut unknown = Vec::new();
        for (call, derived) in underived.into_iter().zip(answers) {
            match derived {
                Some(facts) => toolbox.facts.add_derived(call, facts),
                None => unknown.push(references.explain_unknown(call)?),
            }
        }
        if !unknown.is_empty() {
            return Err(Error::new(unknown.join("\nerror: ")));
        }
    }

    let mut roles: IndexMap<&Tool, BTreeSet<Sm>> = IndexMap::new();
    for context in contexts {
        roles.entry(&context.toolchain.front).or_default();
        roles.entry(&context.toolchain.backend).or_default().insert(context.target.sm);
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
        let references = References::new(toolbox, may_install && tool.is_pinned())?;
        let asked: Vec<_> = owned.iter().map(|(call, facts)| (call, facts)).collect();
        for ((call, _), measured) in asked.iter().zip(support(&references, tool, &asked, &emitted)?) {
            toolbox.facts.add_support(call, tool, measured);
        }
    }
    Ok(())
}

fn newest_pinned_llvm(toolbox: &Toolbox) -> Option<&Tool> {
    let llvms = toolbox.project.matrix.tools().into_iter().filter(|tool| tool.llvm_major().is_some());
    llvms.max_by_key(|tool| tool.llvm_major())
}
