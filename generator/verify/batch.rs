//! Compiles many cells as one module, which spares most of a compiler's set-up.

use super::cell::Cell;
use crate::base::batch::bisect_batch;
use crate::dispatch::{Context, Outcome};
use crate::ptx;
use crate::spec::{Shim, Sm, Variant};
use crate::worker::Failure;
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::HashMap;
use std::convert::Infallible;

/// A cell's PTX, which holds its kernels and no other cell's.
pub type Compiled = Result<String, Failure>;

/// Cells of one shim and one toolchain that have the same source.
pub type Row<'a> = &'a [&'a Cell<'a>];

/// `compile` gets up to `size` cells of one context, and all the contexts that have the same source. It returns the
/// PTX for each of those. Results come in the order of the rows' cells.
pub fn compile_in_batches(
    rows: &[Row],
    size: usize,
    tick: &(dyn Fn() + Sync),
    compile: impl Fn(&[&Cell], &[&Context]) -> Vec<Compiled> + Sync,
) -> Vec<Compiled> {
    let targets = |row: &Row| row.iter().map(|cell| cell.context.target.sm).collect::<Vec<Sm>>();
    let mut groups: IndexMap<Vec<Sm>, Vec<Row>> = IndexMap::new();
    rows.iter().for_each(|row| groups.entry(targets(row)).or_default().push(row));
    let run = |batch: &[Row]| {
        let compiled = together(batch, &compile);
        compiled.iter().flatten().for_each(|_| tick());
        compiled
    };
    let compiled = Vec::from_iter(groups).into_par_iter().with_max_len(1).map(|(targets, rows)| {
        (targets, rows.par_chunks(size).with_max_len(1).flat_map_iter(run).collect::<Vec<_>>().into_iter())
    });
    let mut compiled: HashMap<_, _> = compiled.collect();
    rows.iter().filter_map(|row| compiled.get_mut(&targets(row))?.next()).flatten().collect()
}

/// Halves the rows until a fault, or anything besides kernels, belongs to one of them.
fn together(rows: &[Row], compile: &impl Fn(&[&Cell], &[&Context]) -> Vec<Compiled>) -> Vec<Vec<Compiled>> {
    let contexts: Vec<&Context> = rows[0].iter().map(|cell| cell.context).collect();
    let Ok(compiled) = bisect_batch::<_, _, Infallible>(rows, &|rows| {
        let compiled = compile(&Vec::from_iter(rows.iter().map(|row| row[0])), &contexts);
        if rows.len() == 1 {
            return Ok(Some(vec![compiled]));
        }
        if let Some(unavailable) = compiled.iter().find(|one| matches!(one, Err(Failure::Unavailable(_)))) {
            return Ok(Some(vec![vec![unavailable.clone(); contexts.len()]; rows.len()]));
        }
        let kernels: Option<Vec<_>> =
            compiled.iter().map(|one| ptx::independent_kernels(one.as_deref().ok()?)).collect();
        Ok(kernels.map(|kernels| rows.iter().map(|row| own_parts(row, &kernels)).collect()))
    });
    compiled
}

/// `kernels` has the text of each by its name, context by context.
fn own_parts(row: Row, kernels: &[HashMap<&str, &str>]) -> Vec<Compiled> {
    let own = row[0].kernels();
    let part = |(cell, kernels): (&&Cell, &HashMap<&str, &str>)| {
        let texts: String = own.iter().filter_map(|kernel| kernels.get(kernel.name.as_str()).copied()).collect();
        Ok(ptx::header(cell.version(), cell.context.target.sm) + &texts)
    };
    row.iter().zip(kernels).map(part).collect()
}

/// The variants that the cells need, each once.
pub fn decided<'a>(cells: &[&Cell<'a>]) -> Vec<(&'a Shim, &'a Variant, Outcome)> {
    let all = cells.iter().flat_map(|cell| &cell.decided).map(|decided| (&decided.1.symbol, decided.clone()));
    all.collect::<IndexMap<_, _>>().into_values().collect()
}
