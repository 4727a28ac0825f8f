//! Expresses dispatch as preprocessor conditions on the compiler, the GPU and the PTX version.

use crate::base::error::Result;
use crate::languages::{PtxVersion, Sm};
use crate::shims::dispatch::{Context, Dispatcher, Outcome, Target};
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::spec::{HostRef, Key, Shim, Variant};
use itertools::Itertools;

/// A lower bound on builds: it holds for its GPU and later ones, and likewise for each other field that it states.
#[derive(Clone, Copy, PartialEq)]
pub struct Threshold {
    /// The compiler, with its version as its macro gives it. The matrix's oldest has version 1, so that it serves older
    /// ones too.
    compiler: Option<(CudaHost, u64)>,
    sm: Option<Sm>,
    ptx: Option<PtxVersion>,
}

/// A context, with the threshold that starts at it and the PTX versions that ptxas has for its GPU.
pub struct Build {
    threshold: Threshold,
    context: Context,
    versions: Vec<PtxVersion>,
}

/// Pairs each toolchain with the targets of all of them, since a later version of its compiler gets its code. No
/// threshold holds for an earlier build, except the first toolchain's, which serves the compilers that the matrix
/// lacks.
pub fn builds(dispatcher: Dispatcher, contexts: &[&Context]) -> Vec<Build> {
    let compiler = |context: &Context| {
        let version = &context.host_version;
        match context.toolchain.host == &CudaHost::Clang as HostRef {
            true => (CudaHost::Clang, version.major),
            false => (CudaHost::Nvcc, version.major * 100 + version.minor),
        }
    };
    let order = |context: &Context| (context.toolchain.host, compiler(context).1);
    let toolchains = contexts.iter().copied().unique_by(|it| order(it)).sorted_by_key(|it| order(it)).collect_vec();
    let by_target = contexts.iter().sorted_by_key(|it| std::cmp::Reverse(&it.ptxas)).unique_by(|it| it.target.sm);
    // An `a` target includes the `f` target of its number.
    let targets =
        by_target.sorted_by_key(|it| (it.target.sm.number, it.target.sm.suffix.map(std::cmp::Reverse))).collect_vec();
    let mut builds = Vec::new();
    for (index, toolchain) in toolchains.iter().enumerate() {
        let (host, version) = compiler(toolchain);
        let is_oldest = toolchains[..index].iter().all(|earlier| compiler(earlier).0 != host);
        for (position, Context { target, toolchain: owner, .. }) in targets.iter().copied().copied().enumerate() {
            let ptxas = dispatcher.lock.tools[&owner.ptxas.id()].ptxas.as_ref().expect("a context's ptxas is measured");
            builds.push(Build {
                threshold: Threshold {
                    compiler: (index > 0).then_some((host, if is_oldest { 1 } else { version })),
                    sm: (position > 0 || target.sm.suffix.is_some()).then_some(target.sm),
                    ptx: None,
                },
                context: Context { target: *target, ..(*toolchain).clone() },
                versions: ptxas.ptx.iter().copied().filter(|version| *version >= ptxas.targets[&target.sm]).collect(),
            });
        }
    }
    builds
}

/// The outcome at each threshold where it may change, in the order of the builds.
pub fn outcomes(
    dispatcher: Dispatcher,
    shim: &Shim,
    variant: &Variant,
    builds: &[Build],
) -> Result<Vec<(Threshold, Outcome)>> {
    let guards = variant.lowerings.iter().map(|lowering| &lowering.when).chain([&shim.requires]);
    let named = guards.flat_map(|guard| guard.boundaries(Key::Ptx)).collect_vec();
    let mut found = Vec::new();
    for Build { threshold, context, versions } in builds {
        let mut context = context.clone();
        let mut decide = |index: usize| {
            context.target = Target { ptx_limit: versions[index], ..context.target };
            dispatcher.decide(shim, variant, &context).map(|decision| (index, decision.outcome))
        };
        // Between the versions that its own guards name, an outcome that has changed does not come back.
        let is_end =
            |index: &usize| [0, versions.len() - 1].contains(index) || named.contains(&versions[*index].semver());
        let mut known: Vec<(usize, Outcome)> = (0..versions.len()).filter(is_end).map(&mut decide).try_collect()?;
        while let Some(gap) = known.windows(2).position(|pair| pair[0].0 + 1 < pair[1].0 && pair[0].1 != pair[1].1) {
            known.insert(gap + 1, decide(known[gap].0.midpoint(known[gap + 1].0))?);
        }
        let at = |index: usize| Threshold { ptx: (index > 0).then(|| versions[index]), ..*threshold };
        found.extend(known.into_iter().map(|(index, outcome)| (at(index), outcome)));
    }
    Ok(found)
}

/// Reduces the points to the fewest thresholds that give each its value. The last threshold that holds decides.
pub fn chain<T: PartialEq>(points: impl IntoIterator<Item = (Threshold, T)>, builds: &[Build]) -> Vec<(Threshold, T)> {
    let mut chain: Vec<(Threshold, T)> = Vec::new();
    for (point, value) in points {
        let build = builds
            .iter()
            .find(|build| build.threshold == Threshold { ptx: None, ..point })
            .expect("a point has a build");
        let (sm, ptx) = (build.context.target.sm, point.ptx.unwrap_or(build.versions[0]));
        let holds = |threshold: &Threshold| {
            threshold
                .compiler
                .is_none_or(|(host, least)| point.compiler.is_some_and(|own| own.0 == host && own.1 >= least))
                && threshold.sm.is_none_or(|least| sm.includes(least))
                && threshold.ptx.is_none_or(|least| ptx >= least)
        };
        if chain.iter().rfind(|(threshold, _)| holds(threshold)).is_none_or(|(_, current)| *current != value) {
            chain.push((point, value));
        }
    }
    chain
}

impl Threshold {
    /// Writes the threshold as a condition that is valid both in `#if` and in C++.
    pub fn condition(self) -> String {
        let compiler = self.compiler.map(|(host, version)| {
            let name = if host == CudaHost::Clang { "PTXSHIM_CLANG" } else { "PTXSHIM_NVCC" };
            format!("{name} >= {version}")
        });
        let sm = self.sm.map(|Sm { number, suffix }| match suffix {
            None => format!("PTXSHIM_SM >= {number}"),
            Some('f') => format!("PTXSHIM_SM_FAMILY >= {number} && PTXSHIM_SM_FAMILY < {}", number / 10 * 10 + 10),
            Some(_) => format!("PTXSHIM_SM_SPECIFIC == {number}"),
        });
        let ptx = self.ptx.map(|PtxVersion { major, minor }| format!("PTXSHIM_PTX >= {major}{minor}"));
        let parts = [compiler, sm, ptx].into_iter().flatten().collect_vec();
        if parts.is_empty() { "1".to_owned() } else { parts.join(" && ") }
    }
}
