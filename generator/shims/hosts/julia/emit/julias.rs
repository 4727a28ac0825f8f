//! Lists the Julia versions that the generated file distinguishes when it is loaded.

use super::syntax;
use crate::base::error::Result;
use crate::shims::dispatch::{Context, Reach};
use crate::shims::hosts::julia::JuliaHost;
use crate::shims::spec::{Guard, HostRef, Key};
use indexmap::IndexMap;
use semver::Version;
use std::collections::{BTreeSet, HashSet};

/// The first Julia with overlay method tables, and its LLVM.
const OLDEST: (Version, Version) = (Version::new(1, 7, 0), Version::new(12, 0, 0));

/// A toolchain of the matrix, or a range of the Julias outside it.
pub struct Julia {
    pub name: String,
    /// A context for each target of the `Reach`. Those of a range have the range's oldest versions.
    pub contexts: Vec<Context>,
}

/// Lists the Julias among the contexts, and then one for each range of versions in which no guard changes, oldest
/// first.
pub fn all(contexts: &[Context], reach: &Reach, guards: &HashSet<&Guard>) -> Vec<Julia> {
    let toolchains = || contexts.chunk_by(|a, b| a.toolchain.name == b.toolchain.name);
    let measured = toolchains().filter(|contexts| contexts[0].toolchain.host == &JuliaHost as HostRef);
    let mut julias: Vec<Julia> = measured
        .map(|contexts| Julia { name: contexts[0].toolchain.name.clone(), contexts: reach.contexts(contexts) })
        .collect();
    let Some(model) = toolchains().max_by_key(|contexts| contexts.len()) else { return julias };
    let model = reach.contexts(model);
    let verdicts = |julia: &Julia| -> Vec<bool> {
        julia.contexts.iter().flat_map(|context| guards.iter().map(|guard| guard.holds(context))).collect()
    };
    let llvms = starts(guards, &[Key::Llvm, Key::Backend], OLDEST.1, |llvm| Version::new(llvm.major + 1, 0, 0));
    let with_each_llvm = |version: Version| {
        let unmeasured = llvms.iter().map(|llvm| Julia {
            name: format!("Julia {}.{}+, LLVM {}+", version.major, version.minor, llvm.major),
            contexts: model.iter().map(|context| context.unmeasured(&JuliaHost, &version, llvm)).collect(),
        });
        let mut row: Vec<Julia> = unmeasured.collect();
        row.dedup_by_key(|julia| verdicts(julia));
        row
    };
    let versions =
        starts(guards, &[Key::Compiler(&JuliaHost)], OLDEST.0, |julia| Version::new(julia.major, julia.minor + 1, 0));
    let mut rows: Vec<Vec<Julia>> = versions.into_iter().map(with_each_llvm).collect();
    rows.dedup_by_key(|row| {
        row.iter().map(|julia| (julia.contexts[0].llvm.clone(), verdicts(julia))).collect::<Vec<_>>()
    });
    julias.extend(rows.into_iter().flatten());
    julias
}

/// The versions at which a condition on one of `keys` may start or stop holding. `<=16` changes at the version after
/// 16.
fn starts(
    guards: &HashSet<&Guard>,
    keys: &[Key],
    oldest: Version,
    next: impl Fn(&Version) -> Version,
) -> BTreeSet<Version> {
    let named = guards.iter().flat_map(|guard| keys.iter().flat_map(|key| guard.boundaries(*key)));
    let changes = named.flat_map(|version| [next(&version), version]).filter(|version| *version > oldest);
    changes.chain([oldest.clone()]).collect()
}

/// Writes code that picks each Julia's `code` when the file is loaded, if that differs between them.
pub fn choose(julias: &[Julia], mut code: impl FnMut(&Julia) -> Result<String>) -> Result<String> {
    let mut groups: IndexMap<String, Vec<String>> = IndexMap::new();
    for julia in julias {
        groups.entry(code(julia)?).or_default().push(syntax::string(&julia.name));
    }
    // The largest group comes last, as the `else`.
    groups.sort_by(|_, a, _, b| a.len().cmp(&b.len()));
    let condition = |names: Vec<String>| match &names[..] {
        [name] => format!("TOOLCHAIN == {name}"),
        _ => format!("TOOLCHAIN in {}", syntax::tuple(&names)),
    };
    let arms: Vec<_> = groups.into_iter().map(|(code, names)| (condition(names), code)).collect();
    Ok(syntax::choose("@static if", &arms))
}
