//! The targets outside a project's matrix for which its lock holds a call's PTX, so that generated code serves them.

use crate::base::error::Result;
use crate::languages::Sm;
use crate::shims::spec::{Call, Lock, Project};
use std::collections::{BTreeMap, BTreeSet};

/// For each call of the project's own shims, the targets about which the facts of the matrix's targets say nothing.
/// Only those count that a pinned ptxas of the matrix knows, from the matrix's oldest on.
pub fn targets_beyond<'a>(project: &'a Project, lock: &Lock) -> Result<BTreeMap<&'a Call, BTreeSet<Sm>>> {
    let (matrix, catalogue) = (&project.matrix, project.catalogue()?);
    let pinned = matrix.tools().into_iter().filter(|tool| tool.is_pinned());
    let assemblers = pinned.filter_map(|tool| lock.tools.get(&tool.id())?.ptxas.as_ref());
    let known = assemblers.flat_map(|ptxas| ptxas.targets.keys().copied());
    let known: BTreeSet<Sm> = known.filter(|sm| sm.number >= matrix.targets[0].number).collect();
    let open = |call: &'a Call| {
        let mut facts = lock.intrinsics.get(call)?.clone();
        facts.targets.retain(|sm, _| matrix.targets.contains(sm));
        Some((call, known.iter().copied().filter(|sm| facts.leaves_open(*sm)).collect()))
    };
    let own = catalogue.shims().iter().filter(|shim| !shim.is_built_in);
    let calls = own.flat_map(|shim| &shim.variants).flat_map(|it| &it.lowerings).flat_map(|it| &it.calls);
    Ok(BTreeSet::from_iter(calls).into_iter().filter_map(open).collect())
}
