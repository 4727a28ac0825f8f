//! Callers that tempt LLVM to break what a shim states. They are derived from its effects and parameters.
//!
//! They are written as LLVM IR, which each host compiles in its own way.

mod edges;
mod numeric;
mod ordering;

use crate::base::batch::bisect_batch;
use crate::base::error::Result;
use crate::base::progress;
use crate::driving::cell::{Cell, Workload};
use crate::driving::hosts;
use crate::driving::worker::Failure;
use crate::execution::machine::PtxProgram;
use crate::languages::ptx::Listing;
use crate::shims::dispatch::Choice;
use crate::shims::spec::Variant;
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
    /// The group's cell for the newest target, where LLVM has the most to exploit.
    cell: &'a Cell<'a>,
    ordering: Vec<ordering::Caller<'a>>,
    numeric: Vec<numeric::Callers<'a>>,
}

/// Returns what is wrong with each cell. The cells must be of one toolchain, ordered by shim, and not refused.
pub fn problems(work: Workload) -> Result<Vec<Vec<String>>> {
    let alike = Vec::from_iter(work.cells.chunk_by(|a, b| a.has_source_of(b)));
    let groups = alike.par_iter().enumerate().filter_map(|(position, cells)| Group::of(position, cells.last()?));
    let by_target = groups.collect::<Vec<_>>().into_iter().into_group_map_by(|group| group.cell.context.target.sm);
    let batches = Vec::from_iter(by_target.values().flat_map(|groups| groups.chunks(BATCH)));
    let Some(context) = batches.first().map(|batch| batch[0].cell.context) else {
        return Ok(vec![Vec::new(); work.cells.len()]);
    };
    let bar = progress::bar(format!("Trying hostile callers on {}", context.toolchain.name), batches.len());
    let flush = numeric::newer_flush(work.toolbox, context)?;
    let judge =
        |batch: &&[Group]| bisect_batch(batch, &|groups| judge_batch(work, groups, flush)).inspect(|_| bar.inc(1));
    let judged: Vec<Vec<Vec<String>>> = batches.par_iter().with_max_len(1).map(judge).collect::<Result<_>>()?;
    let mut found = vec![Vec::new(); alike.len()];
    for (group, problems) in batches.into_iter().flatten().zip(judged.into_iter().flatten()) {
        found[group.position] = problems;
    }
    Ok(alike.iter().zip(found).flat_map(|(cells, problems)| vec![problems; cells.len()]).collect())
}

impl<'a> Group<'a> {
    /// Builds the callers of a cell's shim, or returns `None` if nothing about the shim can be exploited.
    fn of(position: usize, cell: &'a Cell<'a>) -> Option<Self> {
        let subjects = || {
            cell.outcomes().filter_map(|(variant, outcome)| Some(Subject { cell, variant, choice: outcome.choice()? }))
        };
        let ordering = Vec::from_iter(subjects().flat_map(ordering::callers));
        let numeric = Vec::from_iter(subjects().filter_map(numeric::Callers::of));
        (!ordering.is_empty() || !numeric.is_empty()).then_some(Self { position, cell, ordering, numeric })
    }
}

/// Compiles and judges the groups together. Returns `None` if there are several and one does not compile.
fn judge_batch(work: Workload, groups: &[Group], flush: &str) -> Result<Option<Vec<Vec<String>>>> {
    let cells = Vec::from_iter(groups.iter().map(|group| group.cell));
    let mut source = String::new();
    for group in groups {
        source.extend(group.ordering.iter().map(ordering::Caller::to_ir));
        source.extend(group.numeric.iter().map(|callers| callers.to_ir(flush)));
    }
    let text = match hosts::of(&cells[0].context.toolchain).compile_callers(work, &cells, &source) {
        Ok(text) => text,
        Err(Failure::Unavailable(error)) => return Err(error),
        Err(_) if groups.len() > 1 => return Ok(None),
        Err(failure) => return Ok(Some(vec![vec![format!("does not compile in a hostile caller: {failure}")]])),
    };
    let (listing, program) =
        (LazyCell::new(|| Listing::parse(&text)), LazyCell::new(|| PtxProgram::load(&text, |_| None)));
    let judge = |group: &Group| {
        let ordering = group.ordering.iter().filter_map(|caller| caller.problem(&listing));
        ordering.chain(group.numeric.iter().flat_map(|callers| callers.problems(&program))).collect()
    };
    Ok(Some(groups.iter().map(judge).collect()))
}
