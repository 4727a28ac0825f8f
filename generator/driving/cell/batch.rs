//! Compiles many cells as one module, which saves most of a compiler's set-up.

use super::{Cell, Compiled};
use crate::base::batch::bisect_batch;
use crate::driving::worker::Failure;
use crate::languages::{Sm, ptx};
use crate::shims::dispatch::{Context, Outcome};
use crate::shims::spec::{Shim, Variant};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::HashMap;
use std::convert::Infallible;

/// Cells of one shim and one toolchain that have the same source.
pub type SameSource<'a> = &'a [&'a Cell<'a>];

/// `compile` gets up to `size` cells of one context, and all the contexts that have the same source. It returns the
/// PTX for each of those. Results come in the order of the groups' cells.
pub fn compile_in_batches(
    groups: &[SameSource],
    size: usize,
    tick: &(dyn Fn() + Sync),
    compile: impl Fn(&[&Cell], &[&Context]) -> Vec<Compiled> + Sync,
) -> Vec<Compiled> {
    let targets = |group: &SameSource| group.iter().map(|cell| cell.context.target.sm).collect::<Vec<Sm>>();
    let mut by_targets: IndexMap<Vec<Sm>, Vec<SameSource>> = IndexMap::new();
    groups.iter().for_each(|group| by_targets.entry(targets(group)).or_default().push(group));
    let run = |batch: &[SameSource]| {
        let compiled = compile_batch(batch, &compile);
        compiled.iter().flatten().for_each(|_| tick());
        compiled
    };
    let compiled = Vec::from_iter(by_targets).into_par_iter().with_max_len(1).map(|(targets, groups)| {
        (targets, groups.par_chunks(size).with_max_len(1).flat_map_iter(run).collect::<Vec<_>>().into_iter())
    });
    let mut compiled: HashMap<_, _> = compiled.collect();
    groups.iter().filter_map(|group| compiled.get_mut(&targets(group))?.next()).flatten().collect()
}

/// Bisects a batch that fails, or whose PTX holds more than independent kernels, until one group is left.
fn compile_batch(
    groups: &[SameSource],
    compile: &impl Fn(&[&Cell], &[&Context]) -> Vec<Compiled>,
) -> Vec<Vec<Compiled>> {
    let contexts: Vec<&Context> = groups[0].iter().map(|cell| cell.context).collect();
    let Ok(compiled) = bisect_batch::<_, _, Infallible>(groups, &|groups| {
        let compiled = compile(&Vec::from_iter(groups.iter().map(|group| group[0])), &contexts);
        if groups.len() == 1 {
            return Ok(Some(vec![compiled]));
        }
        if let Some(unavailable) = compiled.iter().find(|one| matches!(one, Err(Failure::Unavailable(_)))) {
            return Ok(Some(vec![vec![unavailable.clone(); contexts.len()]; groups.len()]));
        }
        let kernels: Option<Vec<_>> =
            compiled.iter().map(|one| ptx::independent_kernels(one.as_deref().ok()?)).collect();
        Ok(kernels.map(|kernels| groups.iter().map(|group| split_by_cell(group, &kernels)).collect()))
    });
    compiled
}

/// Gives each cell the PTX of its own kernels. For each context, `kernels` maps a kernel's name to its text.
fn split_by_cell(group: SameSource, kernels: &[HashMap<&str, &str>]) -> Vec<Compiled> {
    let own = group[0].kernels();
    let part = |(cell, kernels): (&&Cell, &HashMap<&str, &str>)| {
        let texts: String = own.iter().filter_map(|kernel| kernels.get(kernel.name.as_str()).copied()).collect();
        Ok(ptx::header(cell.version(), cell.context.target.sm) + &ptx::declarations_for(&texts) + &texts)
    };
    group.iter().zip(kernels).map(part).collect()
}

/// The variants that the cells need, each once.
pub fn decided<'a>(cells: &[&Cell<'a>]) -> Vec<(&'a Shim, &'a Variant, Outcome)> {
    let all = cells.iter().flat_map(|cell| &cell.decided).map(|decided| (&decided.1.symbol, decided.clone()));
    all.collect::<IndexMap<_, _>>().into_values().collect()
}
