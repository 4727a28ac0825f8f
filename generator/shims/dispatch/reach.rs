//! The targets and PTX versions that a file for many GPUs tells apart, whether or not the matrix has them.

use super::{Context, Dispatcher, Target};
use crate::languages::{PtxVersion, Sm};
use crate::shims::spec::{Guard, Key, Shim, Variant};
use indexmap::IndexMap;
use itertools::Itertools;
use std::collections::{BTreeSet, HashSet};

/// Every target that a ptxas of the lock knows or a guard names, from the oldest GPU of some contexts on.
pub struct Reach {
    /// The targets under their current names, each with the oldest PTX version that has it. A target comes after all
    /// those that it includes.
    targets: IndexMap<Sm, PtxVersion>,
    versions: BTreeSet<PtxVersion>,
}

impl Reach {
    pub fn new<'a>(dispatcher: Dispatcher, contexts: impl IntoIterator<Item = &'a Context>) -> Self {
        let assemblers = || dispatcher.lock.tools.values().filter_map(|tool| tool.ptxas.as_ref());
        let known = assemblers().flat_map(|ptxas| &ptxas.targets).map(|(sm, least)| (sm.renamed(), *least));
        let known = known.into_grouping_map().min();
        let variants = dispatcher.catalogue.variants();
        let guards: HashSet<&Guard> =
            variants.flat_map(|(shim, it)| it.lowerings.iter().map(|it| &it.when).chain([&shim.requires])).collect();

        let oldest = contexts.into_iter().map(|context| context.target.sm.architecture()).min();
        let all = known.keys().copied().chain(guards.iter().flat_map(|guard| guard.targets()));
        let served = all.filter(|sm| oldest.is_some_and(|oldest| sm.architecture() >= oldest));
        let ordered = served.sorted_by_key(|sm| (sm.architecture(), sm.level()));
        let targets = ordered.filter_map(|sm| Some((sm, known[&sm.nearest(known.keys().copied())?])));

        let named = guards.iter().flat_map(|guard| guard.boundaries(Key::Ptx));
        let named = named.map(|version| PtxVersion { major: version.major as u8, minor: version.minor as u8 });
        let versions = assemblers().flat_map(|ptxas| ptxas.ptx.iter().copied()).chain(named);
        Self { targets: targets.collect(), versions: versions.collect() }
    }

    pub fn targets(&self) -> impl Iterator<Item = Sm> {
        self.targets.keys().copied()
    }

    /// The PTX versions that have one of the targets, oldest first.
    pub fn versions(&self, sm: Sm) -> impl Iterator<Item = PtxVersion> {
        self.versions.range(self.targets[&sm.renamed()]..).copied()
    }

    /// Gives one toolchain a context for each target. Those among `measured` are kept, which must not be empty.
    pub fn contexts(&self, measured: &[Context]) -> Vec<Context> {
        let context = |(&sm, &least): (&Sm, &PtxVersion)| {
            if let Some(own) = measured.iter().find(|context| context.target.sm.renamed() == sm) {
                return own.clone();
            }
            let Target { ptx, ptx_limit, .. } = measured[0].target;
            // Whoever builds for a GPU beyond the toolchain's ptxas has a newer one.
            let ptx_limit = if ptx_limit < least { self.versions(sm).last().unwrap_or(least) } else { ptx_limit };
            let target = Target { sm, cpu: sm, ptx: ptx.max(least), ptx_limit, ..measured[0].target };
            Context { target, is_target_measured: false, ..measured[0].clone() }
        };
        self.targets.iter().map(context).collect()
    }

    /// Numbers the targets so that two get one number if the variant's guards and calls cannot tell them apart, nor
    /// those of its callees. A few decisions then serve all targets.
    pub fn classes(&self, dispatcher: Dispatcher, shim: &Shim, variant: &Variant) -> Vec<usize> {
        let mut lowerings = Vec::new();
        let (mut pending, mut seen) = (vec![(shim, variant)], HashSet::new());
        while let Some((shim, variant)) = pending.pop() {
            for lowering in &variant.lowerings {
                let facts = lowering.calls.iter().filter_map(|call| dispatcher.lock.intrinsics.get(call));
                lowerings.push(([&shim.requires, &lowering.when], facts.collect_vec()));
                let callees = lowering.callees.iter().filter(|symbol| seen.insert(*symbol));
                pending.extend(callees.filter_map(|symbol| dispatcher.catalogue.resolve(symbol)));
            }
        }
        let mut views = Vec::new();
        let class = |sm: Sm| {
            let view = Vec::from_iter(lowerings.iter().map(|(guards, facts)| {
                let admits = guards.map(|guard| guard.admits(sm));
                let codes = facts.iter().map(|facts| facts.inherited(sm));
                (admits, (admits == [true; 2]).then(|| codes.collect_vec()))
            }));
            views.iter().position(|earlier| *earlier == view).unwrap_or_else(|| {
                views.push(view);
                views.len() - 1
            })
        };
        self.targets().map(class).collect()
    }
}
