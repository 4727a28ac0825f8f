//! Whether one LLVM knows a call, and on which targets it selects it.

use super::References;
use super::derive::least_versions;
use super::lift::{lift, opcodes};
use super::probe::Prober;
use crate::base::error::{Error, Result};
use crate::driving::worker::Cpu;
use crate::languages::Sm;
use crate::shims::dispatch::Target;
use crate::shims::spec::{Call, IntrinsicFacts, Knowledge, Support, Tool};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// One answer for each call, over those of `targets` that have its instruction. A tool that is only ever a front
/// end is given no targets.
pub fn support(
    references: &References,
    tool: &Tool,
    calls: &[(&Call, &IntrinsicFacts)],
    targets: &[Sm],
) -> Result<Vec<Support>> {
    let toolbox = references.toolbox;
    let key = ("support", toolbox.identity(tool)?, references.ptxas_version()?);
    let mut known: BTreeMap<Call, Support> = toolbox.cache.get(&key).unwrap_or_default();
    let is_missing = |(call, facts): &&(&Call, &IntrinsicFacts)| {
        !known.get(call).is_some_and(|support| covers(support, facts, targets))
    };
    let missing: Vec<_> = calls.iter().filter(is_missing).copied().collect();
    if !missing.is_empty() {
        let measured = probe(references, &references.prober(tool)?, &missing, targets)?;
        for ((call, _), mut support) in missing.into_iter().zip(measured) {
            support.selects.extend(known.remove(call).into_iter().flat_map(|earlier| earlier.selects));
            known.insert(call.clone(), support);
        }
        toolbox.cache.put(&key, &known);
    }
    Ok(calls.iter().map(|(call, _)| known[*call].clone()).collect())
}

fn has_instruction(facts: &IntrinsicFacts, sm: Sm) -> bool {
    facts.targets.get(&sm).is_some_and(Option::is_some)
}

pub(super) fn covers(support: &Support, facts: &IntrinsicFacts, targets: &[Sm]) -> bool {
    support.knowledge != Knowledge::Known
        || targets.iter().all(|sm| support.selects.contains_key(sm) || !has_instruction(facts, *sm))
}

fn probe(
    references: &References,
    prober: &Prober,
    calls: &[(&Call, &IntrinsicFacts)],
    targets: &[Sm],
) -> Result<Vec<Support>> {
    let mut columns = BTreeMap::new();
    for &sm in targets {
        let assembler = references.assembler(sm)?;
        columns.insert(sm, (Target::choose(sm, &prober.facts, &assembler.facts, None).map_err(Error::new)?, assembler));
    }
    let compile = |(call, facts): &(&Call, &IntrinsicFacts)| {
        let knowledge = prober.knowledge(call)?;
        let tried: Vec<Sm> =
            columns.keys().copied().filter(|sm| knowledge == Knowledge::Known && has_instruction(facts, *sm)).collect();
        let cpus: Vec<Cpu> = tried.iter().map(|sm| columns[sm].0.into()).collect();
        Ok((knowledge, tried.into_iter().zip(prober.compile_on(call, &cpus)?).collect()))
    };
    let mut compiled: Vec<(Knowledge, BTreeMap<Sm, Option<String>>)> =
        calls.par_iter().map(compile).collect::<Result<_>>()?;

    // Where this LLVM and the reference choose different instructions, ptxas must accept this one's too.
    for (sm, (target, assembler)) in &columns {
        let doubtful = compiled.iter().zip(calls).map(|((_, probes), (_, facts))| {
            let reference = facts.targets.get(sm)?.as_ref()?.code.as_deref();
            probes.get(sm)?.as_deref().filter(|probe| lift(probe).as_deref().map(opcodes) != reference.map(opcodes))
        });
        let doubtful: Vec<Option<&str>> = doubtful.collect();
        let versions = least_versions(&doubtful, *target, assembler)?;
        let is_illegal =
            |index: &usize| doubtful[*index].is_some() && versions[*index].is_none_or(|least| least > target.ptx);
        for index in (0..calls.len()).filter(is_illegal).collect::<Vec<_>>() {
            compiled[index].1.insert(*sm, None);
        }
    }
    let summarise = |(knowledge, probes): (Knowledge, BTreeMap<Sm, Option<String>>)| Support {
        knowledge,
        selects: probes.into_iter().map(|(sm, probe)| (sm, probe.is_some())).collect(),
    };
    Ok(compiled.into_iter().map(summarise).collect())
}
