//! Gives each function a budget of steps. Their sum grows linearly with the module, apart from a reserve of fixed size
//! for long runs.

use super::geometry::LaunchBounds;
use super::run::{Entry, Pair};
use super::search::{Allowance, Blocks, Search};
use super::{Coverage, Effort, FunctionCoverage, Miscompilation, Validation, block, calls, entries};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The steps that all of a module's functions share.
const STEPS_PER_MODULE: u64 = 16_000;

/// The steps that all kernels share in the search of machine code. Reading machine code takes so long that these add
/// little.
const STEPS_PER_MODULE_OF_MACHINE_CODE: u64 = 64_000;

/// The steps for each function and for each instruction. Validation must add little to `lower`, and ptxas spends far
/// longer on a kernel than on a function that no kernel calls.
const KERNEL_STEPS: (u64, u64) = (3_000, 64);
const FUNCTION_STEPS: (u64, u64) = (1_000, 24);

/// The steps that a module's functions share for more inputs. Each uses its share only while it has unreached blocks.
const SPARE_STEPS: u64 = 1_000_000;

/// However many functions share the spare steps, each may have its budget renewed this often.
const LEAST_RENEWALS: u64 = 6;

/// The steps for the long runs of one function. `RESERVE` is the limit for a whole module.
const LONG_RUN: u64 = 100_000_000;
const RESERVE: u64 = 150_000_000;

/// The steps that the functions with long runs share for more inputs of that length.
const REPEAT_STEPS: u64 = 4_000_000;

/// The steps for running one kernel as a block, whose threads all count. `BLOCK_STEPS` is the limit for a whole module.
const BLOCK_RUN: u64 = 200_000;
const BLOCK_STEPS: u64 = 1_000_000;

/// The result of searching one function.
struct Outcome {
    coverage: FunctionCoverage,
    found: Option<Miscompilation>,
    reached: Blocks,
    wants_long_run: bool,
}

/// The results of searching some of a module's functions.
#[derive(Default)]
pub struct Searched {
    /// The outcomes, by the index of their function.
    outcomes: BTreeMap<usize, Outcome>,
    unmatched: Vec<FunctionCoverage>,
    /// The number of blocks in all kernels and exported functions and their callees.
    blocks: usize,
}

/// What the searches of one module's functions share.
pub struct Plan<'a> {
    pair: Pair<'a>,
    effort: Effort<'a>,
    entries: Vec<usize>,
    kernel_count: u64,
    blocks: usize,
    instructions_in_callees: u64,
    annotated: FxHashMap<&'a str, LaunchBounds>,
    constructors: Vec<usize>,
}

fn instruction_count(pair: Pair, function: usize) -> u64 {
    pair.reference.body(function).map_or(0, |body| body.instructions().count() as u64)
}

fn is_kernel(pair: Pair, function: usize) -> bool {
    pair.signature(function).is_some_and(|(_, signature)| signature.is_kernel)
}

fn block_count(pair: Pair, function: usize) -> usize {
    pair.reference.body(function).map_or(0, |body| body.blocks.len())
}

impl<'a> Plan<'a> {
    pub fn new(pair: Pair<'a>, effort: Effort<'a>) -> Self {
        let (module, entries) = (pair.reference.module, entries::all(pair));
        let constructors = calls::constructors(module);
        let reachable = calls::walk(pair.reference, entries.iter().chain(&constructors).copied(), |_, _| true);
        let size = |functions: &[usize]| functions.iter().map(|index| instruction_count(pair, *index)).sum::<u64>();
        Self {
            pair,
            effort,
            blocks: reachable.iter().map(|index| block_count(pair, *index)).sum(),
            instructions_in_callees: size(&reachable) - size(&entries),
            kernel_count: entries.iter().filter(|index| is_kernel(pair, **index)).count() as u64,
            entries,
            annotated: LaunchBounds::annotated(module),
            constructors,
        }
    }

    fn deepened(&self, steps: u64) -> u64 {
        steps.saturating_mul(self.effort.depth.into())
    }

    /// Searches one function, and also returns what is left of the reserve.
    fn search(&self, index: usize, reserve: u64, repeats: u64) -> (Outcome, u64) {
        let (name, count) = (&*self.pair.reference.module.functions[index].name, self.entries.len() as u64);
        let blank =
            FunctionCoverage { name: name.to_owned(), blocks: block_count(self.pair, index), ..Default::default() };
        let bounds = self.annotated.get(name).copied().unwrap_or_default();
        let entry = match Entry::new(self.pair, index, bounds, &self.constructors) {
            Ok(entry) => entry,
            Err(reason) => {
                let coverage = FunctionCoverage { inconclusive: Some(reason), ..blank };
                return (Outcome { coverage, found: None, reached: Blocks::default(), wants_long_run: false }, reserve);
            }
        };
        let (per_function, per_instruction) = if entry.signature.is_kernel { KERNEL_STEPS } else { FUNCTION_STEPS };
        let shared = if entry.machine_code.is_some() { STEPS_PER_MODULE_OF_MACHINE_CODE } else { STEPS_PER_MODULE };
        let share = (shared + self.instructions_in_callees * per_instruction) / count;
        let steps = self.deepened(share + per_function + instruction_count(self.pair, index) * per_instruction);
        // With the same reserve, the search meets the same inputs as when it found the failure.
        let failure = self.effort.earlier.iter().find(|failure| failure.global == name);
        let (reserve, repeats) = failure.map_or((reserve, repeats), |it| (it.reserve, self.deepened(REPEAT_STEPS)));
        let spare = (self.deepened(SPARE_STEPS) / count).max(steps.saturating_mul(LEAST_RENEWALS));
        let mut search = Search::new(&entry, Allowance { steps, spare, reserve, repeats });
        let failed_round = |is_of_block| failure.filter(|it| it.is_of_block == is_of_block).map(|it| it.round);
        let mut found = search.run(failed_round(false));
        if found.is_none() && (search.meets_others || failed_round(true).is_some() || block::hands_over(&entry)) {
            let sharers = if entry.signature.is_kernel { self.kernel_count } else { count };
            let steps = self.deepened(BLOCK_RUN.min(BLOCK_STEPS / sharers));
            let of_block = block::search(&entry, steps, self.effort.depth as usize, failed_round(true));
            search.add(&of_block);
            found = of_block.found;
        }
        let found = found.map(|found| Miscompilation { reserve, ..found });
        let is_open = found.is_none() && failure.is_none();
        let (coverage, wants_long_run) = (search.coverage(blank), is_open && search.wants_long_run());
        (Outcome { coverage, found, reached: search.compared_blocks, wants_long_run }, search.left.reserve)
    }

    /// Searches the wanted functions without long runs. `is_wanted` is given each function's position and name.
    pub fn search_briefly(&self, is_wanted: &dyn Fn(usize, &str) -> bool) -> Searched {
        let functions = &self.pair.reference.module.functions;
        let wanted = self.entries.iter().zip(0..).filter(|(index, at)| is_wanted(*at, &functions[**index].name));
        Searched {
            outcomes: wanted.map(|(index, _)| (*index, self.search(*index, 0, 0).0)).collect(),
            unmatched: entries::unmatched(self.pair, &self.entries),
            blocks: self.blocks,
        }
    }

    /// Repeats the search of the functions that need long runs, kernels first. Half of the reserve is shared out
    /// evenly, so that one that never ends cannot starve the rest.
    pub fn search_at_length(&self, searched: &mut Searched) {
        let needy = searched.outcomes.iter_mut().filter(|(_, outcome)| outcome.wants_long_run);
        let needy = needy.sorted_by_key(|(index, _)| !is_kernel(self.pair, **index));
        let (count, mut left) = (needy.len() as u64, self.deepened(RESERVE));
        let (share, repeats) = (left / 2 / count, self.deepened(REPEAT_STEPS) / count);
        for ((index, outcome), later) in needy.zip((0..count).rev()) {
            let reserve = (left - share * later).min(self.deepened(LONG_RUN));
            let (mut again, unused) = self.search(*index, reserve, repeats);
            left -= reserve.saturating_sub(unused);
            // A long run that does not end may leave no steps for the short ones that were compared before.
            if again.found.is_some() || again.reached.len() >= outcome.reached.len() {
                std::mem::swap(outcome, &mut again);
            }
        }
    }
}

impl Searched {
    pub fn merged(mut self, other: Self) -> Self {
        self.outcomes.extend(other.outcomes);
        Self { outcomes: self.outcomes, ..other }
    }

    pub fn wants_long_runs(&self) -> bool {
        self.outcomes.values().any(|outcome| outcome.wants_long_run)
    }

    pub fn into_validation(self) -> Validation {
        let blocks_reached = self.outcomes.values().flat_map(|outcome| &outcome.reached).unique().count();
        let (mut functions, found): (Vec<_>, Vec<_>) =
            self.outcomes.into_values().map(|it| (it.coverage, it.found)).unzip();
        functions.extend(self.unmatched);
        Validation {
            miscompilations: found.into_iter().flatten().collect(),
            coverage: Coverage { functions, blocks: self.blocks, blocks_reached },
        }
    }
}
