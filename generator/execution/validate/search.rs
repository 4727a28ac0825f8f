//! Spends a budget of steps on one function's inputs, and varies those that reach new blocks.

use super::block::{self, BlockSearch};
use super::comparison::{Trial, Verdict};
use super::corpus::Corpus;
use super::events::Source;
use super::input::{Constants, Input, Style, hash_of};
use super::run::{Actual, Entry, Expected, limit_to_repeat};
use super::{FunctionCoverage, Miscompilation, calls};
use crate::execution::edges::random::pick;
use crate::execution::eval::{Location, Site, Stop};
use crate::languages::ir::{Op, Type};
use fastrand::Rng;
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// What it costs to set up and compare one input.
const STEPS_PER_INPUT: u64 = 40;

/// The PTX may take this many times the IR's steps. It has a budget of its own so that the choice of inputs does not
/// depend on the PTX.
const PTX_BUDGET_FACTOR: u64 = 16;

/// A function that has been miscompiled gets this many times its budget when it is compiled again.
const RETRY_FACTOR: u64 = 8;

const STYLES: [Style; 8] = [
    Style::Small,
    Style::Mixed,
    Style::Edges,
    Style::Random,
    Style::Constants,
    Style::Mixed,
    Style::Edges,
    Style::Mixed,
];

/// After the first few, one fresh input in this many lets pointer parameters overlap.
const OVERLAP_PERIOD: usize = 5;

/// The most runs that go into making a counterexample simpler.
const SHRINK_LIMIT: usize = 48;
const SHRINK_STEPS: u64 = 20_000_000;

/// A search with unreached blocks has its budget renewed, until this many renewals in a row have reached nothing new.
const PATIENCE: u32 = 3;

/// A long run of at most this many steps earns the search the steps for `REPEATS` more like it.
const LONGEST_REPEATED: u64 = 400_000;
const REPEATS: u64 = 64;

/// An input with an integer of more bits than this may be slow only because that integer is a trip count. It gets a
/// long run only while no input has finished, and then only the reserve divided by `LARGE_INPUT_DIVISOR`.
const SMALL_INPUT_BITS: u32 = 16;
const LARGE_INPUT_DIVISOR: u64 = 16;

/// The steps that a search may take.
#[derive(Clone, Copy)]
pub struct Allowance {
    pub steps: u64,
    /// The steps for more inputs, while no input has finished or blocks are unreached.
    pub spare: u64,
    /// The steps for inputs that are cut short in blocks that no input has got through.
    pub reserve: u64,
    /// The steps for more inputs that are as long as those which needed the reserve.
    pub repeats: u64,
}

fn has_small_numbers(run: &Expected) -> bool {
    run.trace.draws.iter().all(|draw| {
        !matches!((&draw.ty, &draw.source), (Type::Int(_), Source::Memory(_))) || draw.bits.length() <= SMALL_INPUT_BITS
    })
}

pub type Blocks = FxHashSet<(usize, usize)>;

/// Whether the block has a successor that is not among the reached ones, other than one that is only `unreachable`.
fn is_open(entry: &Entry, reached: &Blocks, (function, block): (usize, usize)) -> bool {
    let Ok(body) = entry.pair.reference.body(function) else { return false };
    let is_unreached =
        |next| !reached.contains(&(function, next)) && body.blocks[next].instructions[0].op != Op::Unreachable;
    body.blocks[block].terminator().op.successors().into_iter().any(is_unreached)
}

pub struct Search<'a> {
    entry: &'a Entry<'a>,
    rng: Rng,
    /// The number of steps that the search starts with, and gets at each renewal.
    budget: u64,
    pub left: Allowance,
    /// The most steps that one input may take, unless it gets a long run.
    limit: u64,
    /// The basic blocks that were reached by inputs on which the IR finished. `unfinished_blocks` has those reached by
    /// small inputs that ran out of steps.
    finished_blocks: Blocks,
    unfinished_blocks: Blocks,
    was_cut_short: bool,
    reads_data: bool,
    /// Whether any input has reached an instruction at which threads meet.
    pub meets_others: bool,
    /// How many times the budget was renewed since an input last reached a new block.
    idle_renewals: u32,
    /// Why the input that failed in another compilation could not be compared, if it could not.
    doubt: Option<String>,
    corpus: Corpus,
    /// The number of inputs that were drawn afresh.
    fresh_inputs: usize,
    seen_blocks: Blocks,
    pub compared_blocks: Blocks,
    compared: usize,
    discarded: usize,
    /// The steps that were spent on discarded inputs, by the reason and by the place of any undefined behaviour.
    wasted: IndexMap<(String, Option<Location>), u64>,
    /// For each warp-wide instruction: whether the PTX ever executed it, and an input on which it did not.
    collectives: FxHashMap<Site, (bool, Option<Input>)>,
}

impl<'a> Search<'a> {
    pub fn new(entry: &'a Entry<'a>, allowance: Allowance) -> Self {
        Self {
            entry,
            rng: Rng::with_seed(hash_of(&entry.function.name)),
            budget: allowance.steps,
            left: allowance,
            limit: allowance.steps / 8,
            finished_blocks: Blocks::default(),
            unfinished_blocks: Blocks::default(),
            was_cut_short: false,
            reads_data: false,
            meets_others: false,
            idle_renewals: 0,
            doubt: None,
            corpus: Corpus::new(entry.machine_code.is_some()),
            fresh_inputs: 0,
            seen_blocks: Blocks::default(),
            compared_blocks: Blocks::default(),
            compared: 0,
            discarded: 0,
            wasted: IndexMap::new(),
            collectives: FxHashMap::default(),
        }
    }

    /// Searches for a miscompilation. `failed_round` is the input on which another compilation was wrong.
    pub fn run(&mut self, failed_round: Option<usize>) -> Option<Miscompilation> {
        let constants = Rc::new(calls::constants(self.entry, self.budget / 8));
        self.left.steps = self.budget.saturating_mul(if failed_round.is_some() { RETRY_FACTOR } else { 1 });
        let (mut ir_steps, mut ptx_steps) = (0, 0);
        for round in 0.. {
            let input = self.corpus.sequel().unwrap_or_else(|| self.next_input(&constants));
            let mut trial = self.entry.trial(&input, self.limit);
            let is_long = trial.expected.is_cut_short;
            if is_long {
                trial = self.lengthened(&input, trial);
            }
            self.left.steps = self.left.steps.saturating_sub(trial.ir_steps + STEPS_PER_INPUT);
            (ir_steps, ptx_steps) = (ir_steps + trial.ir_steps + STEPS_PER_INPUT, ptx_steps + trial.ptx_steps);
            if let Verdict::Discarded(reason) = &trial.verdict
                && failed_round == Some(round)
            {
                self.doubt = Some(reason.clone());
            }
            self.meets_others |= block::involves_others(self.entry, &trial);
            self.reads_data |= trial.expected.reads_data();
            // If the function reads no data, another input could differ only in its pointers, which is not worth
            // another long run.
            let is_only_input =
                if is_long { !self.reads_data } else { !self.reads_data && trial.expected.trace.draws.is_empty() };
            if let Some(found) = self.learn_from(input, trial) {
                return Some(Miscompilation { round, ..found });
            }
            let is_ptx_slow = ptx_steps / PTX_BUDGET_FACTOR > ir_steps + self.left.steps;
            let is_done = is_only_input || is_ptx_slow || (self.left.steps == 0 && !self.renew());
            if is_done && failed_round <= Some(round) {
                break;
            }
        }
        None
    }

    /// Runs an input that was cut short again with steps from the reserve, if that may show something new.
    fn lengthened(&mut self, input: &Input, short: Trial) -> Trial {
        let blocks = &short.expected.trace.blocks;
        self.was_cut_short = true;
        let limit = if blocks.is_subset(&self.finished_blocks) {
            0
        } else if has_small_numbers(&short.expected) {
            self.unfinished_blocks.extend(blocks);
            self.left.reserve
        } else if self.finished_blocks.is_empty() {
            self.left.reserve / LARGE_INPUT_DIVISOR
        } else {
            0
        };
        if limit <= self.limit {
            return short;
        }
        let long = self.entry.trial(input, limit);
        let steps = long.expected.steps;
        self.left.reserve -= long.expected.cost;
        if steps <= LONGEST_REPEATED && !matches!(long.expected.end, Err(Stop::OverBudget | Stop::Endless)) {
            let earned = self.left.repeats.min(REPEATS * steps);
            self.limit = self.limit.max(limit_to_repeat(steps));
            (self.left.steps, self.left.repeats) = (self.left.steps + earned, self.left.repeats - earned);
        }
        // The reserve has paid for this run.
        self.left.steps += long.ir_steps;
        long
    }

    pub fn wants_long_run(&self) -> bool {
        self.was_cut_short
            && (self.finished_blocks.is_empty() || !self.unfinished_blocks.is_subset(&self.finished_blocks))
    }

    /// Takes another budget from the spare steps if there is more to reach, and says whether it did.
    fn renew(&mut self) -> bool {
        let is_hopeful = self.left.spare > 0 && self.idle_renewals < PATIENCE && self.reads_data;
        if is_hopeful && (self.compared == 0 || self.has_unreached_blocks()) {
            self.left.steps = self.budget.min(self.left.spare);
            self.left.spare -= self.left.steps;
            self.idle_renewals += 1;
        }
        self.left.steps > 0
    }

    fn has_unreached_blocks(&self) -> bool {
        self.compared_blocks.iter().any(|block| is_open(self.entry, &self.compared_blocks, *block))
    }

    /// Draws the next input. The first ones take each style in turn, so that a small budget sees them all.
    fn next_input(&mut self, constants: &Rc<Constants>) -> Input {
        let (rng, count) = (&mut self.rng, self.fresh_inputs);
        let style = match STYLES.get(count) {
            Some(style) => *style,
            None if count == STYLES.len() => Style::Zeros,
            None if (constants.has_floats || self.corpus.has_branched()) && rng.u8(..4) == 0 => Style::Ordinary,
            None => *pick(rng, &STYLES),
        };
        if count > STYLES.len() {
            let is_open = |at: Location| is_open(self.entry, &self.compared_blocks, (at.function, at.block));
            if let Some(input) = self.corpus.turning(rng, is_open) {
                return input;
            } else if self.corpus.has_branched() && rng.bool() {
                return self.corpus.variation(rng, style);
            }
        }
        self.fresh_inputs += 1;
        let mut input = Input::new(rng.u64(..), style, constants.clone());
        input.may_overlap = count > STYLES.len() && count.is_multiple_of(OVERLAP_PERIOD);
        // Once large sizes have kept a run from ending, most others with such sizes would waste their steps too.
        let has_small_sizes = style == Style::Ordinary || (self.was_cut_short && rng.u8(..8) > 0);
        if has_small_sizes { input.with_small_sizes() } else { input }
    }

    fn learn_from(&mut self, input: Input, trial: Trial) -> Option<Miscompilation> {
        let Trial { expected, verdict, .. } = &trial;
        let has_finished = matches!(expected.end, Ok(_) | Err(Stop::Exit | Stop::Trap | Stop::Abort));
        let known = if has_finished { &self.finished_blocks } else { &self.seen_blocks };
        let is_new = !expected.trace.blocks.is_subset(known);
        self.corpus.learn(&mut self.rng, &input, expected, is_new);
        if is_new {
            self.seen_blocks.extend(&expected.trace.blocks);
            self.idle_renewals = 0;
        }
        if has_finished {
            self.finished_blocks.extend(&expected.trace.blocks);
        }
        if !matches!(verdict, Verdict::Discarded(_)) {
            self.compared += 1;
            self.compared_blocks.extend(&expected.trace.blocks);
        }
        match verdict {
            Verdict::Agree(actual) => self.find_sunk_collective(input, expected, actual),
            Verdict::Differ(..) => self.shrunk(input, trial),
            Verdict::Discarded(reason) => {
                let at = if matches!(expected.end, Err(Stop::Undefined(_))) { expected.stopped_at } else { None };
                self.discarded += 1;
                *self.wasted.entry((reason.clone(), at)).or_default() += expected.steps + STEPS_PER_INPUT;
                None
            }
        }
    }

    /// Sets to zero each value that the difference does not need.
    fn shrunk(&self, mut input: Input, mut best: Trial) -> Option<Miscompilation> {
        let limit = self.limit.max(limit_to_repeat(best.expected.steps));
        let runs = SHRINK_LIMIT.min((SHRINK_STEPS / (best.ir_steps + best.ptx_steps).max(1)) as usize);
        let nonzero = best.expected.trace.draws.iter().filter(|draw| !draw.bits.is_zero());
        for key in Vec::from_iter(nonzero.map(|draw| draw.key).take(runs)) {
            let simpler = input.redrawing(key, 0, Style::Zeros);
            let trial = self.entry.trial(&simpler, limit);
            if matches!(trial.verdict, Verdict::Differ(..)) {
                (input, best) = (simpler, trial);
            }
        }
        let Verdict::Differ(difference, actual) = &best.verdict else { return None };
        let mut found = self.entry.describe(&input, &best.expected, actual, difference);
        if let Some(code) = &self.entry.machine_code {
            code.blame(self.entry, (&input, &best.expected, actual), difference, &mut found);
        }
        Some(found)
    }

    /// Finds a warp-wide instruction that was sunk into a branch. One thread cannot see that the rest of its warp went
    /// another way, so this compares across inputs. The instruction was sunk if the PTX executes it on one input and
    /// skips it on another, while the IR executes it on both. If the PTX never executes it, it was removed as dead
    /// code.
    fn find_sunk_collective(&mut self, input: Input, expected: &Expected, actual: &Actual) -> Option<Miscompilation> {
        if expected.trace.has_guessed || actual.has_guessed || expected.end.is_err() {
            return None;
        }
        let mut executed = IndexMap::<_, bool>::new();
        for (site, name, hash) in &expected.trace.collectives {
            *executed.entry((site, name)).or_default() |= actual.collectives.contains(hash);
        }
        executed.into_iter().find_map(|((site, name), is_executed)| {
            let (was_executed, skipped_on) = self.collectives.entry(*site).or_default();
            *was_executed |= is_executed;
            if !is_executed {
                skipped_on.get_or_insert_with(|| input.clone());
            }
            if !*was_executed {
                return None;
            }
            let input = skipped_on.as_ref()?;
            Some(self.entry.describe_sunk(input, &self.entry.trial(input, self.limit).expected, name, *site))
        })
    }

    /// Counts the inputs on which a whole block was compared.
    pub fn add(&mut self, of_block: &BlockSearch) {
        self.compared += of_block.compared;
        self.compared_blocks.extend(&of_block.reached);
        if of_block.is_in_doubt {
            self.doubt = Some("the block that was wrong before cannot be compared".to_owned());
        }
    }

    pub fn coverage(&self, blank: FunctionCoverage) -> FunctionCoverage {
        let chief = self.wasted.iter().max_by_key(|(_, steps)| **steps).map(|((reason, at), _)| {
            at.and_then(|at| self.entry.pair.reference.show(at))
                .map_or(reason.clone(), |text| format!("{reason}, at `{text}`"))
        });
        let reason = if self.compared == 0 {
            chief
        } else if !self.entry.has_comparable_result() {
            Some(format!(
                "LLVMs differ on how `{}` is returned, so its result is not compared",
                self.entry.function.result
            ))
        } else {
            None
        };
        let unmodelled = self.entry.machine_code.as_ref().and_then(|code| code.unmodelled.get().cloned());
        FunctionCoverage {
            inputs: self.compared,
            discarded: self.discarded,
            blocks_reached: self.compared_blocks.iter().filter(|(function, _)| *function == self.entry.index).count(),
            inconclusive: unmodelled.or(self.doubt.clone()).or(reason),
            ..blank
        }
    }
}
