//! Finds lowerings that can never win, and contexts with neither a lowering nor a stated refusal.

use super::{Cause, Context, Dispatcher, Outcome};
use crate::base::error::Result;
use crate::base::text;
use crate::spec::{Diagnostic, Diagnostics, Guard, IntrinsicFacts, Key, Lock, Lowering, Shim, Situation, Sm, Variant};
use semver::Version;
use std::collections::{BTreeMap, BTreeSet};

/// Checks the project's own shims. A built-in one that lacks a lowering for an unusual context is refused there.
pub fn check_coverage<'a>(
    dispatcher: Dispatcher,
    shims: impl IntoIterator<Item = &'a Shim>,
    contexts: &[Context],
) -> Result<()> {
    let mut errors = Diagnostics::default();
    for shim in shims.into_iter().filter(|shim| !shim.is_built_in) {
        for variant in &shim.variants {
            let (mut used, mut uncovered) = (BTreeSet::new(), Vec::new());
            for context in contexts {
                match dispatcher.decide(shim, variant, context)?.outcome {
                    Outcome::Lowered(choice) => drop(used.insert(choice.lowering)),
                    Outcome::Refused { reason, cause: Cause::Uncovered } => uncovered.push((context, reason)),
                    Outcome::Refused { .. } => {}
                }
            }
            shadowed(shim, variant, dispatcher.lock, contexts, &used).into_iter().for_each(|error| errors.push(error));
            if let Some((first, reason)) = uncovered.first() {
                let targets: BTreeSet<Sm> = uncovered.iter().map(|(context, _)| context.target.sm).collect();
                errors.push(shim.location.error(format!(
                    "`{}` has neither a lowering nor a stated refusal in {} on {}; add a lowering, `refuse` or `requires`. With {first} it {reason}",
                    shim.name,
                    text::count(uncovered.len(), "context"),
                    itertools::join(targets, ", "),
                )));
            }
        }
    }
    errors.finish()
}

/// A context that might exist, whether or not the matrix has it: a narrow matrix does not make a lowering dead.
#[derive(Clone)]
struct Sample {
    versions: BTreeMap<Key, Version>,
    sm: Sm,
}

impl Situation for Sample {
    fn version(&self, key: Key) -> Option<Version> {
        match key {
            Key::Sm => Some(Version::new(self.sm.number.into(), 0, 0)),
            _ => self.versions.get(&key).cloned(),
        }
    }

    fn sm(&self) -> Sm {
        self.sm
    }
}

/// Samples on each side of every version that the guards name, which covers every combination of their results.
fn samples(guards: &[&Guard], contexts: &[Context]) -> Vec<Sample> {
    const OLDEST_SUPPORTED: u16 = 60;
    let boundaries = |key| guards.iter().flat_map(|guard| guard.boundaries(key)).collect::<BTreeSet<_>>();
    let named = boundaries(Key::Sm).into_iter().map(|version| version.major as u16);
    let numbers = named.flat_map(|number| [number, number + 1]).chain([OLDEST_SUPPORTED]);
    let mut targets: BTreeSet<Sm> = contexts.iter().map(|context| context.target.sm).collect();
    let named: Vec<u16> = numbers.collect();
    targets.extend(named.iter().flat_map(|&number| [None, Some('a'), Some('f')].map(|suffix| Sm { number, suffix })));

    let mut all: Vec<Sample> = targets.into_iter().map(|sm| Sample { versions: Default::default(), sm }).collect();
    // `cannot_lose` reads the PTX version, even if no guard does.
    let keys: BTreeSet<Key> = guards.iter().flat_map(|guard| guard.keys()).chain([Key::Ptx]).collect();
    for key in keys.into_iter().filter(|key| *key != Key::Sm) {
        let around = |v: Version| {
            [
                Version::new(v.major, v.minor, v.patch + 1),
                Version::new(v.major, v.minor + 1, 0),
                Version::new(v.major + 1, 0, 0),
                v,
            ]
        };
        let mut values: Vec<Option<Version>> = boundaries(key).into_iter().flat_map(around).map(Some).collect();
        if !values.is_empty() || matches!(key, Key::Compiler(_)) {
            values.push(Some(Version::new(0, 0, 0)));
        }
        values.push(if matches!(key, Key::Compiler(_)) { None } else { Some(Version::new(99, 0, 0)) });
        let with = |sample: &Sample, value: &Option<Version>| {
            let mut sample = sample.clone();
            sample.versions.extend(value.clone().map(|version| (key, version)));
            sample
        };
        all = all.iter().flat_map(|sample| values.iter().map(|value| with(sample, value))).collect();
    }
    all
}

/// Whether the lowering wins wherever its guard holds, on any LLVM.
fn cannot_lose(lowering: &Lowering, sample: &Sample, lock: &Lock) -> bool {
    let has_inline_form = |call| {
        let nearest =
            |facts: &IntrinsicFacts| facts.targets[&sample.sm.nearest(facts.targets.keys().copied())?].clone();
        lock.intrinsics.get(call).and_then(nearest).is_some_and(|derived| {
            derived.code.is_some() && sample.version(Key::Ptx).is_some_and(|ptx| derived.least_ptx.semver() <= ptx)
        })
    };
    !lowering.native_only && lowering.callees.is_empty() && lowering.calls.iter().all(has_inline_form)
}

/// A lowering in `used` wins in some context. It may look shadowed, by one that a host cannot express.
fn shadowed(
    shim: &Shim,
    variant: &Variant,
    lock: &Lock,
    contexts: &[Context],
    used: &BTreeSet<usize>,
) -> Vec<Diagnostic> {
    if variant.lowerings.iter().all(|lowering| lowering.when.is_empty()) && variant.lowerings.len() < 2 {
        return Vec::new();
    }
    let guards: Vec<&Guard> = variant.lowerings.iter().map(|lowering| &lowering.when).chain([&shim.requires]).collect();
    let samples: Vec<Sample> =
        samples(&guards, contexts).into_iter().filter(|sample| shim.requires.holds(sample)).collect();
    let check = |(index, lowering): (usize, &Lowering)| {
        let mut winners = BTreeSet::new();
        for sample in samples.iter().filter(|sample| lowering.when.holds(*sample)) {
            let mut earlier = variant.lowerings[..index].iter();
            winners.insert(earlier.position(|other| other.when.holds(sample) && cannot_lose(other, sample, lock))?);
        }
        let cause =
            if winners.is_empty() { "no context meets both its `when` and `requires`" } else { "it is shadowed" };
        let error =
            lowering.location.error(format!("lowering {} of `{}` can never win: {cause}", lowering.number, shim.name));
        Some(
            winners
                .into_iter()
                .fold(error, |error, winner| error.with(&variant.lowerings[winner].location, "this one wins first")),
        )
    };
    variant.lowerings.iter().enumerate().filter(|(index, _)| !used.contains(index)).filter_map(check).collect()
}
