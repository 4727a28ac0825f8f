//! Derives an intrinsic call's inline PTX and its least target and PTX version, by compiling it on a reference LLVM.

use super::References;
use super::lift::lift;
use super::probe::{Prober, Recognition};
use super::references::Assembler;
use crate::base::error::Result;
use crate::driving::toolchain::Depth;
use crate::driving::worker::Cpu;
use crate::languages::{PtxVersion, Sm, ptx};
use crate::shims::dispatch::Target;
use crate::shims::spec::{Call, Derived, IntrinsicFacts, Tool};
use rayon::prelude::*;
use std::collections::BTreeMap;

/// The probes in one run of ptxas. It takes about a millisecond a kernel and twenty to start, so larger batches gain
/// little.
const BATCH: usize = 256;

/// The facts for each call, without `support`, or `None` if no reference has the intrinsic.
pub fn derive(references: &References, calls: &[&Call], targets: &[Sm]) -> Result<Vec<Option<IntrinsicFacts>>> {
    if calls.is_empty() {
        return Ok(Vec::new());
    }
    let assemblers: Vec<Assembler> = targets.iter().map(|sm| references.assembler(*sm)).collect::<Result<_>>()?;
    let mut found: Vec<Option<IntrinsicFacts>> = vec![None; calls.len()];
    let mut is_lost = vec![false; calls.len()];
    for (tool, version, recognition) in references.sources() {
        // A newer LLVM may know more targets. An older one adds something only if the newer has lost the intrinsic.
        let is_open = |index: &usize| {
            found[*index].as_ref().is_none_or(|facts| match facts.reference.major < version.major {
                true => facts.targets.values().any(Option::is_none),
                false => is_lost[*index] && recognition == Recognition::Native,
            })
        };
        let open: Vec<usize> = (0..calls.len()).filter(is_open).collect();
        if open.is_empty() {
            continue;
        }
        let asked: Vec<&Call> = open.iter().map(|index| calls[*index]).collect();
        for (index, derived) in
            open.into_iter().zip(derive_on(references, (tool, recognition), &asked, targets, &assemblers)?)
        {
            let was_lost = is_lost[index];
            if let Some(facts) = &derived
                && (was_lost || found[index].is_none())
            {
                is_lost[index] = facts.least_sm().is_none()
                    && references.has_older(tool)
                    && !compiles_anywhere(references, tool, calls[index])?;
            }
            match (&mut found[index], derived) {
                (slot, Some(older)) if was_lost && !is_lost[index] => *slot = Some(older),
                (Some(_), Some(_)) if was_lost => {}
                (Some(earlier), Some(later)) => {
                    earlier.targets.retain(|_, derived| derived.is_some());
                    earlier.extend_missing(later);
                }
                (slot @ None, derived) => *slot = derived,
                _ => {}
            }
        }
    }
    Ok(found)
}

/// Whether that LLVM has code for the call on any GPU that it knows, however new.
fn compiles_anywhere(references: &References, tool: &Tool, call: &Call) -> Result<bool> {
    let (toolbox, prober) = (references.toolbox, references.prober(tool)?);
    toolbox.cache.get_or(&("compiles anywhere", toolbox.identity(tool)?, call), || {
        // No older LLVM is asked about a call that is itself invalid.
        if !prober.accepts(call)? {
            return Ok(true);
        }
        for cpu in prober.fullest_cpus() {
            if prober.compile_on(call, &[cpu])?[0].is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

fn derive_on(
    references: &References,
    (tool, recognition): (&Tool, Recognition),
    calls: &[&Call],
    targets: &[Sm],
    assemblers: &[Assembler],
) -> Result<Vec<Option<IntrinsicFacts>>> {
    let (cache, identity) = (&references.toolbox.cache, references.toolbox.identity(tool)?);
    let ptxas_versions: Vec<_> = assemblers.iter().map(|assembler| &assembler.version).collect();
    let key = |call: &Call| ("derivation", identity, recognition, call.clone(), targets, &ptxas_versions);
    let mut answers: Vec<Option<Option<IntrinsicFacts>>> = calls.iter().map(|call| cache.get(&key(call))).collect();
    let missing: Vec<usize> = (0..calls.len()).filter(|index| answers[*index].is_none()).collect();
    if !missing.is_empty() {
        let prober = references.prober(tool)?;
        for batch in missing.chunks(BATCH) {
            let asked: Vec<&Call> = batch.iter().map(|index| calls[*index]).collect();
            for (&index, facts) in batch.iter().zip(probe_batch(&prober, recognition, &asked, targets, assemblers)?) {
                cache.put(&key(calls[index]), &facts);
                answers[index] = Some(facts);
            }
        }
    }
    Ok(answers.into_iter().flatten().collect())
}

fn probe_batch(
    prober: &Prober,
    recognition: Recognition,
    calls: &[&Call],
    targets: &[Sm],
    assemblers: &[Assembler],
) -> Result<Vec<Option<IntrinsicFacts>>> {
    let choose = |(sm, assembler): (&Sm, &Assembler)| Target::choose(*sm, &prober.facts, &assembler.facts, None);
    let chosen: Vec<Target> =
        targets.iter().zip(assemblers).map(choose).collect::<Result<_, _>>().map_err(crate::Error::new)?;
    let cpus: Vec<Cpu> = chosen.iter().map(|target| Cpu::from(*target)).collect();
    let compile = |call: &&Call| match prober.recognise(call, recognition)? {
        Some(declaration) => Ok(Some((declaration.effects, prober.compile_on(call, &cpus)?))),
        None => Ok(None),
    };
    let compiled: Vec<Option<_>> = calls.par_iter().map(compile).collect::<Result<_>>()?;

    let on_target = |column: usize| {
        let probes: Vec<Option<&str>> = compiled.iter().map(|known| known.as_ref()?.1[column].as_deref()).collect();
        let versions = least_versions(&probes, chosen[column], &assemblers[column])?;
        let versions = without_floor(&probes, versions, targets[column], &assemblers[column])?;
        let derive = |(probe, version): (Option<&str>, Option<PtxVersion>)| {
            Some(Derived { least_ptx: version?, code: lift(probe?) })
        };
        Ok(probes.into_iter().zip(versions).map(derive).collect())
    };
    let columns: Vec<Vec<Option<Derived>>> =
        (0..targets.len()).into_par_iter().map(on_target).collect::<Result<_>>()?;

    let facts = |(row, known): (usize, &Option<(_, _)>)| {
        Some(IntrinsicFacts {
            effects: known.as_ref()?.0,
            reference: prober.facts.version.clone(),
            ptxas: assemblers.first().and_then(|assembler| assembler.version.clone()),
            targets: targets.iter().zip(&columns).map(|(sm, column)| (*sm, column[row].clone())).collect(),
            support: BTreeMap::new(),
        })
    };
    Ok(compiled.iter().enumerate().map(facts).collect())
}

/// Where the least PTX version is only the target's own minimum, takes the one that ptxas asks for on its oldest GPU.
/// An old back end can then select the call for an older GPU, and the lock can store one entry for many targets.
fn without_floor(
    probes: &[Option<&str>],
    mut versions: Vec<Option<PtxVersion>>,
    sm: Sm,
    assembler: &Assembler,
) -> Result<Vec<Option<PtxVersion>>> {
    let oldest = assembler.facts.targets.iter().find(|(known, _)| known.number >= 60 && **known < sm);
    let Some((ptxas, (&oldest, &first))) = assembler.ptxas.as_ref().zip(oldest) else { return Ok(versions) };
    let floor = assembler.facts.targets[&sm];
    let at_floor = Vec::from_iter((0..probes.len()).filter(|index| versions[*index] == Some(floor)));
    let bodies = Vec::from_iter(at_floor.iter().filter_map(|index| Some(ptx::split_header(probes[*index]?).1)));
    if !bodies.is_empty() {
        for (index, verdict) in at_floor.iter().zip(ptxas.assemble_each(&bodies, oldest, first, Depth::Validate)?) {
            let needed = verdict.err().and_then(|rejection| rejection.needed_version());
            versions[*index] = Some(needed.unwrap_or(first).min(floor));
        }
    }
    Ok(versions)
}

/// For each probe, the least PTX version under which ptxas accepts it. LLVM selects some that no version allows.
pub(super) fn least_versions(
    probes: &[Option<&str>],
    target: Target,
    assembler: &Assembler,
) -> Result<Vec<Option<PtxVersion>>> {
    let Some(ptxas) = &assembler.ptxas else {
        return Ok(probes.iter().map(|probe| probe.map(|_| target.ptx)).collect());
    };
    let mut least = vec![None; probes.len()];
    let present = probes.iter().enumerate().filter_map(|(index, probe)| Some((index, ptx::split_header((*probe)?).1)));
    let mut pending = BTreeMap::from([(assembler.facts.targets[&target.sm], present.collect::<Vec<_>>())]);
    while let Some((version, group)) = pending.pop_first() {
        let bodies: Vec<&str> = group.iter().map(|(_, body)| *body).collect();
        for (member, verdict) in group.iter().zip(ptxas.assemble_each(&bodies, target.sm, version, Depth::Compile)?) {
            match verdict.map_err(|rejection| rejection.needed_version()) {
                Ok(()) => least[member.0] = Some(version),
                Err(Some(needed)) if version < needed && needed <= target.ptx_limit => {
                    pending.entry(needed).or_default().push(*member)
                }
                Err(_) => {}
            }
        }
    }
    Ok(least)
}
