//! Chooses the calls to sweep: those of the newest LLVM, those that only older ones have, and those that all upgrade.

use super::Sample;
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::driving::measure::{self, References, SampleCall};
use crate::languages::Sm;
use crate::rewriting::Intrinsic;
use crate::shims::spec::{Call, Tool};
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::slice::from_ref;
use wildmatch::WildMatch;

/// Calls that cannot be made up from an LLVM's list. Every LLVM upgrades some and lists none of them. Others are listed
/// with overloads that mean nothing, or without the constant that they need.
const STATED: &str = include_str!("stated.txt");

/// Up to LLVM 20 this is the back end's own mark for a `byval` parameter, and takes no other pointer.
const INTERNAL: &str = "llvm.nvvm.ptr.gen.to.param";

/// The calls to sweep on each target, and the intrinsics that have none.
pub struct Chosen {
    pub by_target: BTreeMap<Sm, Vec<SampleCall>>,
    pub uncompiled: BTreeSet<String>,
}

/// Each intrinsic once for each type that it has had, with the newest LLVM that has it.
fn listed<'a>(references: &'a References) -> Result<Vec<(&'a Tool, Intrinsic)>> {
    let mut all = Vec::new();
    for tool in references.llvms() {
        all.extend(measure::list_intrinsics(references.toolbox, tool)?.into_iter().map(|intrinsic| (tool, intrinsic)));
    }
    Ok(all.into_iter().unique_by(|(_, intrinsic)| (intrinsic.name.clone(), intrinsic.ty.clone())).collect())
}

/// Chooses the calls to sweep. Each call is on the first that has it of the richest targets, and else on the oldest.
pub fn choose(references: &References, targets: &[Sm], patterns: &[String], sample: Option<Sample>) -> Result<Chosen> {
    let mut stated: Vec<Call> = STATED.lines().map(|line| line.parse().expect("each line is a call")).collect();
    let mut listed = listed(references)?;
    let is_stated = |it: &Intrinsic| stated.iter().any(|call| measure::base_of(from_ref(it), &call.name).is_some());
    listed.retain(|(_, intrinsic)| intrinsic.overloads == 0 || !(is_stated(intrinsic) || intrinsic.name == INTERNAL));
    let names = listed.iter().map(|(_, intrinsic)| &intrinsic.name).chain(stated.iter().map(|call| &call.name));
    let names = select(names.cloned().collect(), patterns, sample);
    stated.retain(|call| names.contains(&call.name));
    listed.retain(|(_, intrinsic)| names.contains(&intrinsic.name));

    let targets = Vec::from_iter(Sm::richest(targets).chain(targets.first().copied()).unique());
    let (mut chosen, mut seen) = (Chosen { by_target: BTreeMap::new(), uncompiled: names }, BTreeSet::new());
    for (tool, group) in &listed.into_iter().chunk_by(|(tool, _)| *tool) {
        let mut intrinsics = group.map(|(_, intrinsic)| intrinsic).collect_vec();
        for &sm in &targets {
            if intrinsics.is_empty() {
                break;
            }
            progress::note(format!("Compiling {} on {tool} for {sm}", text::count(intrinsics.len(), "intrinsic")));
            let found = measure::sample_calls(references, tool, &intrinsics.iter().collect_vec(), &[sm])?;
            let bases = found.iter().filter_map(|sample| measure::base_of(&intrinsics, &sample.call.name));
            let compiled: BTreeSet<String> = bases.map(|base| base.name.clone()).collect();
            intrinsics.retain(|intrinsic| !compiled.contains(&intrinsic.name));
            chosen.uncompiled.retain(|name| !compiled.contains(name));
            // An intrinsic that a newer LLVM has overloaded may have an instance with the older intrinsic's name.
            let calls = chosen.by_target.entry(sm).or_default();
            for sample in found {
                if seen.insert(sample.call.without_constants()) {
                    calls.push(sample);
                }
            }
        }
    }
    if let Some(&sm) = targets.first() {
        for (call, facts) in stated.iter().zip(measure::derive(references, &stated.iter().collect_vec(), &[sm])?) {
            let Some(facts) = facts.filter(|facts| facts.least_sm().is_some()) else { continue };
            chosen.uncompiled.remove(&call.name);
            chosen.by_target.entry(sm).or_default().push(SampleCall {
                call: call.clone(),
                immediates: Vec::new(),
                facts,
            });
        }
    }
    chosen.by_target.retain(|_, samples| !samples.is_empty());
    Ok(chosen)
}

fn select(mut names: BTreeSet<String>, patterns: &[String], sample: Option<Sample>) -> BTreeSet<String> {
    let patterns = patterns.iter().map(|pattern| WildMatch::new(pattern)).collect_vec();
    names.retain(|name| patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name)));
    let Some(Sample { size, seed }) = sample else { return names };
    let shuffled =
        names.into_iter().sorted_by_cached_key(|it| Digest::of_bytes(format!("{seed} {it}").as_bytes()).hex());
    shuffled.take(size).collect()
}
