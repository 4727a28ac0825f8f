//! Finds lowerings that can never win, and contexts with neither a lowering nor a stated refusal.

use super::{Cause, Context, Dispatcher, Outcome};
use crate::base::error::Result;
use crate::base::text;
use crate::languages::{PtxVersion, Sm};
use crate::shims::spec::{
    CallForm, Choice, Diagnostic, Diagnostics, Form, Guard, HostRef, Key, Lock, Lowering, Registry, Route, Shim,
    Situation, Variant,
};
use semver::Version;
use std::collections::{BTreeMap, BTreeSet};

/// Checks the project's own shims. A built-in one that lacks a lowering for an unusual context is refused there.
pub fn check_coverage<'a>(
    dispatcher: Dispatcher,
    hosts: Registry,
    shims: impl IntoIterator<Item = &'a Shim>,
    contexts: &[Context],
) -> Result<()> {
    let mut errors = Diagnostics::default();
    for shim in shims.into_iter().filter(|shim| !shim.is_built_in) {
        for variant in &shim.variants {
            shadowed(dispatcher, hosts, shim, variant, contexts).into_iter().for_each(|error| errors.push(error));
            let mut uncovered = Vec::new();
            for context in contexts {
                if let Outcome::Refused { reason, cause: Cause::Uncovered } =
                    dispatcher.decide(shim, variant, context)?.outcome
                {
                    uncovered.push((context, reason));
                }
            }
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
            Key::Sm => self.sm.version(key),
            _ => self.versions.get(&key).cloned(),
        }
    }

    fn sm(&self) -> Sm {
        self.sm
    }
}

/// Makes samples on each side of every version that the guards name, which covers every combination of their results.
fn samples(guards: &[&Guard], contexts: &[Context]) -> Vec<Sample> {
    const OLDEST_SUPPORTED: u16 = 60;
    let boundaries = |key| guards.iter().flat_map(|guard| guard.boundaries(key)).collect::<BTreeSet<_>>();
    let named = boundaries(Key::Sm).into_iter().map(|version| version.major as u16);
    let numbers = named.flat_map(|number| [number, number + 1]).chain([OLDEST_SUPPORTED]);
    let mut targets: BTreeSet<Sm> = contexts.iter().map(|context| context.target.sm).collect();
    let named: Vec<u16> = numbers.collect();
    targets.extend(named.iter().flat_map(|&number| [None, Some('a'), Some('f')].map(|suffix| Sm { number, suffix })));

    let mut all: Vec<Sample> = targets.into_iter().map(|sm| Sample { versions: Default::default(), sm }).collect();
    // `as_inline_ptx` reads the PTX version, even if no guard does.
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

impl Sample {
    /// Whether this sample may stand for a context of `host`.
    fn may_have_host(&self, host: HostRef, guards: &[&Guard]) -> bool {
        let mut compilers = self.versions.keys().filter(|key| matches!(key, Key::Compiler(_))).peekable();
        match compilers.peek() {
            Some(_) => compilers.any(|key| Some(*key) == host.guard_key()),
            None => guards.iter().flat_map(|guard| guard.keys()).all(|key| Some(key) != host.guard_key()),
        }
    }
}

/// The choice that writes every call of the lowering as inline PTX, if there is one. It wins even where LLVM lacks an
/// intrinsic.
fn as_inline_ptx(variant: &Variant, index: usize, sample: &Sample, lock: &Lock) -> Option<Choice> {
    let lowering = Some(&variant.lowerings[index]).filter(|it| !it.native_only && it.callees.is_empty())?;
    let inline = |call| {
        let facts = lock.intrinsics.get(call)?;
        let derived = facts.inherited(sample.sm)?;
        if Some(derived.least_ptx.semver()) > sample.version(Key::Ptx) {
            return None;
        }
        let code = derived.code.clone()?;
        Some(CallForm { route: Route::Inline(code), effects: facts.effects })
    };
    let calls: Vec<CallForm> = lowering.calls.iter().map(inline).collect::<Option<_>>()?;
    Some(Choice { lowering: index, form: Form::of(lowering, &calls), calls, least_ptx: None })
}

fn shadowed(
    dispatcher: Dispatcher,
    hosts: Registry,
    shim: &Shim,
    variant: &Variant,
    contexts: &[Context],
) -> Vec<Diagnostic> {
    const ANY_PTX: PtxVersion = PtxVersion { major: u8::MAX, minor: 0 };
    if variant.lowerings.iter().all(|lowering| lowering.when.is_empty()) && variant.lowerings.len() < 2 {
        return Vec::new();
    }
    let guards: Vec<&Guard> = variant.lowerings.iter().map(|lowering| &lowering.when).chain([&shim.requires]).collect();
    let samples: Vec<Sample> =
        samples(&guards, contexts).into_iter().filter(|sample| shim.requires.holds(sample)).collect();
    let always_wins = |index: usize, sample: &Sample, hosts: Registry| {
        let mut possible = hosts.iter().filter(|host| sample.may_have_host(**host, &guards));
        variant.lowerings[index].when.holds(sample)
            && as_inline_ptx(variant, index, sample, dispatcher.lock).is_some_and(|choice| {
                possible.all(|host| host.can_express(dispatcher.catalogue, shim, variant, &choice, ANY_PTX).is_ok())
            })
    };
    // Returns the earlier lowerings that always win over this one, or `None` if it may win somewhere.
    let winners = |index: usize, hosts: Registry| -> Option<BTreeSet<usize>> {
        let own = samples.iter().filter(|sample| variant.lowerings[index].when.holds(*sample));
        own.map(|sample| (0..index).find(|earlier| always_wins(*earlier, sample, hosts))).collect()
    };
    let check = |(index, lowering): (usize, &Lowering)| {
        // Asking a host may mean translating the body, so that is left until the lowering looks dead.
        let winners = winners(index, &[]).and_then(|_| winners(index, hosts))?;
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
    variant.lowerings.iter().enumerate().filter_map(check).collect()
}
