//! Expresses dispatch as preprocessor conditions on the compiler, the GPU and the PTX version.

use crate::base::error::Result;
use crate::languages::{Level, PtxVersion, Sm};
use crate::shims::dispatch::{Context, Dispatcher, Outcome, Reach, Target};
use crate::shims::emit::tiers::tiers;
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::spec::{HostRef, Key, Shim, Variant};
use itertools::Itertools;
use serde_json::json;
use std::collections::HashMap;

/// A compiler, with its version as its macro gives it.
type Compiler = (CudaHost, u64);

/// One build. It is also a lower bound, which later compilers, GPUs and PTX versions meet.
#[derive(Clone, Copy)]
pub struct Point {
    /// The first toolchain states none, and so serves the compilers that the matrix lacks.
    compiler: Option<Compiler>,
    sm: Sm,
    ptx: PtxVersion,
    /// Whether the GPU is the oldest that is served, which every build meets.
    is_oldest_sm: bool,
    /// Whether the PTX version is the oldest that has the GPU.
    is_oldest_ptx: bool,
}

/// A condition that is valid both in `#if` and in C++.
pub struct Threshold(String);

/// The builds that the header tells apart: each toolchain on every target.
pub struct Builds {
    reach: Reach,
    /// The oldest version of each compiler counts as version 1, so that it serves older ones too.
    toolchains: Vec<(Option<Compiler>, Context)>,
}

impl Builds {
    pub fn new(dispatcher: Dispatcher, contexts: &[&Context]) -> Self {
        let compiler = |context: &Context| {
            let version = &context.host_version;
            match context.toolchain.host == &CudaHost::Clang as HostRef {
                true => (CudaHost::Clang, version.major),
                false => (CudaHost::Nvcc, version.major * 100 + version.minor),
            }
        };
        let order = |context: &Context| (context.toolchain.host, compiler(context).1);
        let distinct = contexts.iter().copied().unique_by(|it| order(it)).sorted_by_key(|it| order(it)).collect_vec();
        let toolchain = |(index, context): (usize, &&Context)| {
            let (host, version) = compiler(context);
            let is_oldest = distinct[..index].iter().all(|earlier| compiler(earlier).0 != host);
            let bound = (index > 0).then_some((host, if is_oldest { 1 } else { version }));
            (bound, Context { is_target_measured: false, ..(*context).clone() })
        };
        let toolchains = distinct.iter().enumerate().map(toolchain).collect();
        Self { reach: Reach::new(dispatcher, contexts.iter().copied()), toolchains }
    }

    /// What the template needs to work out the target from the compiler's macros.
    pub fn targets(&self) -> serde_json::Value {
        let specific = self.reach.targets().filter(|sm| sm.level() == Level::Specific).map(|sm| sm.number);
        let numbers = specific.chain(Sm::RENAMED.map(|(old, _)| old)).sorted();
        let has_family = |number| self.reach.targets().contains(&Sm { number, suffix: Some('f') }.renamed());
        json!({
            "oldest": self.reach.targets().next().map(|sm| sm.number),
            "renamed": Sm::RENAMED.map(|(old, new)| json!({ "old": old, "new": new })),
            "specific": Vec::from_iter(numbers.map(|number| json!({ "number": number, "has_family": has_family(number) }))),
        })
    }
}

/// The outcome at each point where it may change, in the order of the builds.
pub fn outcomes(
    dispatcher: Dispatcher,
    shim: &Shim,
    variant: &Variant,
    builds: &Builds,
) -> Result<Vec<(Point, Outcome)>> {
    let guards = variant.lowerings.iter().map(|lowering| &lowering.when).chain([&shim.requires]);
    let named = guards.flat_map(|guard| guard.boundaries(Key::Ptx)).collect_vec();
    let classes = builds.reach.classes(dispatcher, shim, variant);
    let mut found = Vec::new();
    for (compiler, context) in &builds.toolchains {
        // The targets of one class share their outcomes, from the oldest PTX version that any of them has.
        let mut changes = HashMap::new();
        for (class, members) in classes.iter().zip(builds.reach.targets()).into_group_map() {
            let earliest = members.into_iter().min_by_key(|sm| builds.reach.versions(*sm).next());
            let sm = earliest.expect("a class has a member");
            let versions = builds.reach.versions(sm).collect_vec();
            let mut context = context.clone();
            let decide = |ptx_limit| {
                context.target = Target { sm, cpu: sm, ptx_limit, ..context.target };
                Ok(dispatcher.decide(shim, variant, &context)?.outcome)
            };
            changes.insert(class, by_version(&versions, |version| named.contains(&version.semver()), decide)?);
        }
        for (position, (class, sm)) in classes.iter().zip(builds.reach.targets()).enumerate() {
            let (changes, least) = (&changes[class], builds.reach.versions(sm).next().expect("a target has a version"));
            let first = changes.iter().rposition(|(version, _)| *version <= least).unwrap_or(0);
            found.extend(changes[first..].iter().map(|(version, outcome)| {
                let (is_oldest_sm, is_oldest_ptx) = (position == 0, *version <= least);
                (
                    Point { compiler: *compiler, sm, ptx: least.max(*version), is_oldest_sm, is_oldest_ptx },
                    outcome.clone(),
                )
            }));
        }
    }
    Ok(found)
}

/// The outcome under the first version, and under each one where it changes. It bisects, since between the versions
/// that a shim's own guards name, an outcome that has changed does not come back.
fn by_version(
    versions: &[PtxVersion],
    is_named: impl Fn(PtxVersion) -> bool,
    mut decide: impl FnMut(PtxVersion) -> Result<Outcome>,
) -> Result<Vec<(PtxVersion, Outcome)>> {
    let mut decide = |index: usize| decide(versions[index]).map(|outcome| (index, outcome));
    let is_end = |index: &usize| [0, versions.len() - 1].contains(index) || is_named(versions[*index]);
    let mut known: Vec<(usize, Outcome)> = (0..versions.len()).filter(is_end).map(&mut decide).try_collect()?;
    while let Some(gap) = known.windows(2).position(|pair| pair[0].0 + 1 < pair[1].0 && pair[0].1 != pair[1].1) {
        known.insert(gap + 1, decide(known[gap].0.midpoint(known[gap + 1].0))?);
    }
    known.dedup_by(|later, earlier| later.1 == earlier.1);
    Ok(known.into_iter().map(|(index, outcome)| (versions[index], outcome)).collect())
}

/// Gives each distinct value a threshold. The last threshold that holds decides, and the first stands for the rest.
pub fn chain<T: PartialEq>(points: impl IntoIterator<Item = (Point, T)>) -> Vec<(Threshold, T)> {
    let tiers = tiers(points, Point::meets, Point::condition);
    tiers.into_iter().map(|tier| (Threshold(tier.condition), tier.value)).collect()
}

/// What follows the text of a refusal. One that names an `a` or `f` target may come from the second build that nvcc's
/// `-arch` adds for the plain target.
pub fn advice(reason: &str) -> &'static str {
    let words = reason.split(|c: char| c != '_' && !c.is_ascii_alphanumeric());
    let mut targets = words.filter(|word| word.starts_with("sm_")).filter_map(|word| word.parse::<Sm>().ok());
    if targets.any(|sm| sm.suffix.is_some()) { " PTXSHIM_ADVICE" } else { "" }
}

impl Point {
    fn meets(self, bound: Self) -> bool {
        bound.compiler.is_none_or(|(host, least)| self.compiler.is_some_and(|own| own.0 == host && own.1 >= least))
            && self.sm.includes(bound.sm)
            && (bound.is_oldest_ptx || self.ptx >= bound.ptx)
    }

    fn condition(self) -> String {
        let compiler = self.compiler.map(|(host, version)| {
            let name = if host == CudaHost::Clang { "PTXSHIM_CLANG" } else { "PTXSHIM_NVCC" };
            format!("{name} >= {version}")
        });
        let (first, last) = self.sm.heirs().into_inner();
        let sm = (!self.is_oldest_sm).then(|| match self.sm.level() {
            Level::Plain => format!("PTXSHIM_SM >= {first}"),
            Level::Family => format!("PTXSHIM_SM_FAMILY >= {first} && PTXSHIM_SM_FAMILY <= {last}"),
            Level::Specific => format!("PTXSHIM_SM_SPECIFIC == {first}"),
        });
        let ptx = (!self.is_oldest_ptx).then(|| format!("PTXSHIM_PTX >= {}{}", self.ptx.major, self.ptx.minor));
        [compiler, sm, ptx].into_iter().flatten().join(" && ")
    }
}

impl Threshold {
    pub fn condition(&self) -> &str {
        &self.0
    }
}
