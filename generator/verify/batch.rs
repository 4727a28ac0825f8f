//! Compiles many cells of one context as one module, which spares most of a compiler's set-up.

use super::cell::Cell;
use crate::dispatch::Outcome;
use crate::halving::by_halves;
use crate::ptx;
use crate::spec::{Shim, Sm, Variant};
use crate::worker::Failure;
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::HashMap;
use std::convert::Infallible;

/// A cell's PTX, which holds its kernels and no other cell's.
pub type Compiled = Result<String, Failure>;

/// `compile` gets up to `size` cells of one context. Results come in the order of `cells`.
pub fn compile_in_batches(
    cells: &[&Cell],
    size: usize,
    tick: &(dyn Fn() + Sync),
    compile: impl Fn(&[&Cell]) -> Compiled + Sync,
) -> Vec<Compiled> {
    let mut by_target: IndexMap<Sm, Vec<&Cell>> = IndexMap::new();
    cells.iter().for_each(|cell| by_target.entry(cell.context.target.sm).or_default().push(cell));
    let run = |batch: &[&Cell]| together(batch, &compile).into_iter().inspect(|_| tick()).collect::<Vec<_>>();
    let compiled = Vec::from_iter(by_target)
        .into_par_iter()
        .map(|(sm, cells)| (sm, cells.par_chunks(size).flat_map_iter(run).collect::<Vec<_>>().into_iter()));
    let mut compiled: HashMap<_, _> = compiled.collect();
    cells.iter().filter_map(|cell| compiled.get_mut(&cell.context.target.sm)?.next()).collect()
}

/// Halves the cells until a fault, or anything besides kernels, belongs to one of them.
fn together(cells: &[&Cell], compile: &impl Fn(&[&Cell]) -> Compiled) -> Vec<Compiled> {
    let Ok(compiled) = by_halves::<_, _, Infallible>(cells, &|cells| {
        let compiled = compile(cells);
        if cells.len() == 1 || matches!(compiled, Err(Failure::Unavailable(_))) {
            return Ok(Some(vec![compiled; cells.len()]));
        }
        let kernels = compiled.as_deref().ok().and_then(ptx::independent_kernels);
        Ok(kernels.map(|kernels| cells.iter().map(|cell| Ok(own_part(cell, &kernels))).collect()))
    });
    compiled
}

fn own_part(cell: &Cell, kernels: &HashMap<&str, &str>) -> String {
    let texts = cell.kernels().into_iter().filter_map(|kernel| kernels.get(kernel.name.as_str()).copied());
    ptx::header(cell.version(), cell.context.target.sm) + &texts.collect::<String>()
}

/// The variants that the cells need, each once.
pub fn decided<'a>(cells: &[&Cell<'a>]) -> Vec<(&'a Shim, &'a Variant, Outcome)> {
    let all = cells.iter().flat_map(|cell| &cell.decided).map(|decided| (&decided.1.symbol, decided.clone()));
    all.collect::<IndexMap<_, _>>().into_values().collect()
}
