//! Callers that tempt LLVM to break what a shim states. They are derived from its effects and parameters.
//!
//! They are LLVM IR for every host, compiled by the toolchain's own LLVMs against the lowering that the host gets.

mod edges;
mod numeric;
mod ordering;

use crate::base::batch::bisect_batch;
use crate::base::error::Result;
use crate::cell::{self, Cell};
use crate::dispatch::{Choice, Context};
use crate::emit::llvm::Definitions;
use crate::machine::Program;
use crate::ptx::Listing;
use crate::spec::{Catalogue, Variant};
use crate::toolchain::Toolbox;
use crate::worker::Failure;
use itertools::Itertools;
use rayon::prelude::*;
use std::cell::LazyCell;

const BATCH: usize = 48;

/// One variant of a cell's shim, as it is lowered there.
#[derive(Clone, Copy)]
struct Subject<'a> {
    cell: &'a Cell<'a>,
    variant: &'a Variant,
    choice: &'a Choice,
}

/// Cells of one shim that have the same source, and the callers that they share.
struct Group<'a> {
    position: usize,
    /// The one for the newest target, where LLVM has the most to exploit.
    cell: &'a Cell<'a>,
    ordering: Vec<ordering::Caller<'a>>,
    numeric: Vec<numeric::Callers<'a>>,
}

/// What is wrong with each cell. They are of one toolchain, shim by shim, and none is refused.
pub fn problems(toolbox: &Toolbox, catalogue: &Catalogue, cells: &[&Cell]) -> Result<Vec<Vec<String>>> {
    let alike = Vec::from_iter(cells.chunk_by(|a, b| a.has_source_of(b)));
    let groups = alike.par_iter().enumerate().filter_map(|(position, cells)| Group::of(position, cells.last()?));
    let by_target = groups.collect::<Vec<_>>().into_iter().into_group_map_by(|group| group.cell.context.target.sm);
    let batches = Vec::from_iter(by_target.values().flat_map(|groups| groups.chunks(BATCH)));
    let judge = |batch: &&[Group]| {
        let context = batch[0].cell.context.with_usable_optimiser();
        bisect_batch(batch, &|groups| judge_batch(toolbox, catalogue, &context, groups))
    };
    let judged: Vec<Vec<Vec<String>>> = batches.par_iter().with_max_len(1).map(judge).collect::<Result<_>>()?;
    let mut found = vec![Vec::new(); alike.len()];
    for (group, problems) in batches.into_iter().flatten().zip(judged.into_iter().flatten()) {
        found[group.position] = problems;
    }
    Ok(alike.iter().zip(found).flat_map(|(cells, problems)| vec![problems; cells.len()]).collect())
}

impl<'a> Group<'a> {
    /// `None` if nothing about the shim can be exploited.
    fn of(position: usize, cell: &'a Cell<'a>) -> Option<Self> {
        let subjects = || {
            cell.outcomes().filter_map(|(variant, outcome)| Some(Subject { cell, variant, choice: outcome.choice()? }))
        };
        let ordering = Vec::from_iter(subjects().flat_map(ordering::callers));
        let numeric = Vec::from_iter(subjects().filter_map(numeric::Callers::of));
        (!ordering.is_empty() || !numeric.is_empty()).then_some(Self { position, cell, ordering, numeric })
    }
}

/// `None` if one of several groups does not compile.
fn judge_batch(
    toolbox: &Toolbox,
    catalogue: &Catalogue,
    context: &Context,
    groups: &[Group],
) -> Result<Option<Vec<Vec<String>>>> {
    let cells = Vec::from_iter(groups.iter().map(|group| group.cell));
    let mut source = catalogue.memos.get::<Definitions>().module(&cell::batch::decided(&cells));
    let sample = format!("declare void @sample() {}", numeric::NEWER_FLUSH);
    let flush = match toolbox.llvm(&context.toolchain.front)?.load("sample", sample.as_bytes(), context.target.into()) {
        Err(Failure::Unavailable(error)) => return Err(error),
        read => read.map_or("", |_| numeric::NEWER_FLUSH),
    };
    for group in groups {
        source.extend(group.ordering.iter().map(ordering::Caller::to_ir));
        source.extend(group.numeric.iter().map(|callers| callers.to_ir(flush)));
    }
    let text = match cell::compile::compile(toolbox, context, &cells[0].shim.name, &source) {
        Ok(text) => text,
        Err(Failure::Unavailable(error)) => return Err(error),
        Err(_) if groups.len() > 1 => return Ok(None),
        Err(failure) => return Ok(Some(vec![vec![format!("does not compile in a hostile caller: {failure}")]])),
    };
    let (listing, program) =
        (LazyCell::new(|| Listing::parse(&text)), LazyCell::new(|| Program::load(&text, |_| None)));
    let judge = |group: &Group| {
        let ordering = group.ordering.iter().filter_map(|caller| caller.problem(&listing));
        ordering.chain(group.numeric.iter().flat_map(|callers| callers.problems(&program))).collect()
    };
    Ok(Some(groups.iter().map(judge).collect()))
}
