//! Chooses the functions to run, and gives each a budget of steps, so that their sum grows linearly with the module.

use super::geometry::LaunchBounds;
use super::run::{Entry, Pair};
use super::search::{Blocks, Search};
use super::variables::{is_exported, ptx_name};
use super::{Coverage, Effort, FunctionCoverage, Miscompilation, Validation, calls};
use crate::ir::{Function, Linkage};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// Shared among all its functions.
const STEPS_PER_MODULE: u64 = 16_000;

/// The steps for each function and for each instruction. Validation must add little to `lower`, and ptxas spends far
/// longer on a kernel than on a function that no kernel calls.
const KERNEL_STEPS: (u64, u64) = (3_000, 64);
const FUNCTION_STEPS: (u64, u64) = (1_000, 24);

/// What came of some of a module's functions.
pub struct Searched {
    /// Each with its position among all the kernels and exported functions.
    results: Vec<(usize, FunctionCoverage, Option<Miscompilation>)>,
    reached: Blocks,
    /// In all of those, and in all that they call.
    blocks: usize,
}

fn is_entry(pair: Pair, function: &Function) -> bool {
    // The optimiser drops an inline function that nothing calls any more.
    let is_optional = matches!(function.linkage, Linkage::Linkonce | Linkage::LinkonceOdr);
    function.body.is_some()
        && match pair.compiled.signature(&ptx_name(&function.name)) {
            Some(signature) => signature.is_kernel || is_exported(function.linkage),
            None => is_exported(function.linkage) && !is_optional,
        }
}

/// `is_wanted` is given each function's position and name.
pub fn search_entries(pair: Pair, effort: Effort, is_wanted: &dyn Fn(usize, &str) -> bool) -> Searched {
    let (program, module) = (pair.reference, pair.reference.module);
    let entries = module.functions.values().positions(|function| is_entry(pair, function)).collect_vec();
    let reachable = calls::walk(program, entries.iter().copied(), |_, _| true);
    let size = |index: &usize| program.body(*index).map_or(0, |body| body.instructions().count() as u64);
    let blocks = |index: &usize| program.body(*index).map_or(0, |body| body.blocks.len());
    let in_callees = reachable.iter().map(size).sum::<u64>() - entries.iter().map(size).sum::<u64>();
    let budget = |entry: &Entry| {
        let (per_function, per_instruction) = if entry.signature.is_kernel { KERNEL_STEPS } else { FUNCTION_STEPS };
        let share = (STEPS_PER_MODULE + in_callees * per_instruction) / entries.len() as u64;
        (share + per_function + size(&entry.index) * per_instruction).saturating_mul(effort.depth.into())
    };

    let (annotated, constructors) = (LaunchBounds::annotated(module), calls::constructors(module));
    let failed_rounds: FxHashMap<&str, usize> = effort.earlier.iter().map(|it| (&*it.global, it.round)).collect();
    let mut searched =
        Searched { results: Vec::new(), reached: Blocks::default(), blocks: reachable.iter().map(blocks).sum() };
    for (position, index) in entries.iter().enumerate() {
        let name = &*module.functions[*index].name;
        if !is_wanted(position, name) {
            continue;
        }
        let blank = FunctionCoverage { name: name.to_owned(), blocks: blocks(index), ..Default::default() };
        let (coverage, found) =
            match Entry::new(pair, *index, annotated.get(name).copied().unwrap_or_default(), &constructors) {
                Err(reason) => (FunctionCoverage { inconclusive: Some(reason), ..blank }, None),
                Ok(entry) => {
                    let mut search = Search::new(&entry, budget(&entry));
                    let found = search.run(failed_rounds.get(name).copied());
                    searched.reached.extend(&search.compared_blocks);
                    (search.coverage(blank), found)
                }
            };
        searched.results.push((position, coverage, found));
    }
    searched
}

pub fn merged(parts: Vec<Searched>) -> Validation {
    let blocks = parts.first().map_or(0, |part| part.blocks);
    let blocks_reached = parts.iter().flat_map(|part| &part.reached).unique().count();
    let results = parts.into_iter().flat_map(|part| part.results).sorted_by_key(|(position, ..)| *position);
    let (functions, found): (_, Vec<_>) = results.map(|(_, coverage, found)| (coverage, found)).unzip();
    Validation {
        miscompilations: found.into_iter().flatten().collect(),
        coverage: Coverage { functions, blocks, blocks_reached },
    }
}
