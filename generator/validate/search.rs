//! Spends a budget of steps on one function's inputs, and varies those that reach new blocks.

use super::comparison::{Trial, Verdict};
use super::input::{Constants, Input, Style, hash_of};
use super::run::{Actual, Entry, Expected};
use super::{FunctionCoverage, Miscompilation, calls};
use crate::eval::{Location, Site, Stop};
use fastrand::Rng;
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// What it costs to set up and compare one input.
const STEPS_PER_INPUT: u64 = 40;

/// The PTX has a budget of its own, so that the inputs do not depend on it: this many times the IR's.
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

/// The most runs that go into making a counterexample simpler.
const SHRINK_LIMIT: usize = 48;

pub type Blocks = FxHashSet<(usize, usize)>;

pub struct Search<'a> {
    entry: &'a Entry<'a>,
    rng: Rng,
    /// The steps that are left, and the most that one input may take.
    budget: u64,
    limit: u64,
    has_finished: bool,
    /// Why the input that failed in another compilation could not be compared, if so.
    doubt: Option<String>,
    /// The inputs that reached a new block, each with the keys of the values that it read.
    corpus: Vec<(Input, Vec<u64>)>,
    seen_blocks: Blocks,
    pub compared_blocks: Blocks,
    compared: usize,
    /// How many inputs were discarded for each reason, and at which undefined behaviour.
    discarded: IndexMap<(String, Option<Location>), usize>,
    /// For each warp-wide instruction: whether the PTX ever executed it, and an input on which it did not.
    collectives: FxHashMap<Site, (bool, Option<Input>)>,
}

impl<'a> Search<'a> {
    pub fn new(entry: &'a Entry<'a>, budget: u64) -> Self {
        Self {
            entry,
            rng: Rng::with_seed(hash_of(&entry.function.name)),
            budget,
            limit: budget / 8,
            has_finished: false,
            doubt: None,
            corpus: Vec::new(),
            seen_blocks: Blocks::default(),
            compared_blocks: Blocks::default(),
            compared: 0,
            discarded: IndexMap::new(),
            collectives: FxHashMap::default(),
        }
    }

    /// `failed_round` is the input on which another compilation was wrong.
    pub fn run(&mut self, failed_round: Option<usize>) -> Option<Miscompilation> {
        let constants = Rc::new(calls::constants(self.entry.pair.reference, self.entry.index, self.budget / 8));
        let most_steps = self.budget;
        self.budget = self.budget.saturating_mul(if failed_round.is_some() { RETRY_FACTOR } else { 1 });
        let mut ptx_budget = self.budget.saturating_mul(PTX_BUDGET_FACTOR);
        for round in 0.. {
            let input = self.next_input(round, &constants);
            let trial = self.entry.trial(&input, self.limit);
            self.budget = self.budget.saturating_sub(trial.ir_steps + STEPS_PER_INPUT);
            ptx_budget = ptx_budget.saturating_sub(trial.ptx_steps);
            let is_cut_short = trial.expected.end == Err(Stop::OverBudget);
            if is_cut_short && !self.has_finished {
                // A long kernel deserves one whole run rather than many that are cut short.
                self.limit = (self.limit * 2).min(most_steps);
            }
            self.has_finished |= trial.expected.end.is_ok();
            if let Verdict::Discarded(reason) = &trial.verdict
                && failed_round == Some(round)
            {
                self.doubt = Some(reason.clone());
            }
            let reads_nothing = trial.expected.trace.draws.is_empty() && trial.expected.untyped.is_empty();
            if let Some(found) = self.learn_from(input, trial) {
                return Some(Miscompilation { round, ..found });
            }
            let is_done = self.budget == 0 || ptx_budget == 0 || (reads_nothing && !is_cut_short);
            if is_done && failed_round <= Some(round) {
                break;
            }
        }
        None
    }

    /// Each style in turn at first, so that a small budget sees them all.
    fn next_input(&mut self, round: usize, constants: &Rc<Constants>) -> Input {
        let style = match STYLES.get(round) {
            Some(style) => *style,
            None if round == STYLES.len() => Style::Zeros,
            None if self.corpus.len() > 1 && self.rng.bool() => return self.mutation(),
            None => STYLES[self.rng.u32(..STYLES.len() as u32) as usize],
        };
        Input::new(self.rng.u64(..), style, constants.clone())
    }

    /// One of the corpus, the later the likelier, with a value or two drawn anew.
    fn mutation(&mut self) -> Input {
        let rng = &mut self.rng;
        let count = self.corpus.len() as u32;
        let (parent, keys) = &self.corpus[rng.u32(..count).max(rng.u32(..count)) as usize];
        (0..rng.u8(1..4)).fold(parent.clone(), |input, _| {
            match keys.get(rng.u32(..keys.len().max(1) as u32) as usize) {
                Some(key) => {
                    input.redrawing(*key, rng.u64(..), if rng.bool() { Style::Constants } else { Style::Mixed })
                }
                None => input,
            }
        })
    }

    fn learn_from(&mut self, input: Input, Trial { expected, verdict, .. }: Trial) -> Option<Miscompilation> {
        if !expected.trace.blocks.is_subset(&self.seen_blocks) {
            self.seen_blocks.extend(&expected.trace.blocks);
            self.corpus.push((input.clone(), expected.trace.draws.iter().map(|draw| draw.key).collect()));
        }
        if !matches!(verdict, Verdict::Discarded(_)) {
            self.compared += 1;
            self.compared_blocks.extend(&expected.trace.blocks);
        }
        match verdict {
            Verdict::Agree(actual) => self.find_sunk_collective(input, &expected, &actual),
            Verdict::Differ(..) => self.shrunk(input),
            Verdict::Discarded(reason) => {
                let at = expected.stopped_at.filter(|_| matches!(expected.end, Err(Stop::Undefined(_))));
                *self.discarded.entry((reason, at)).or_default() += 1;
                None
            }
        }
    }

    /// Sets to zero each value that the difference does not need.
    fn shrunk(&self, mut input: Input) -> Option<Miscompilation> {
        let mut best = self.entry.trial(&input, self.limit);
        let nonzero = best.expected.trace.draws.iter().filter(|draw| !draw.bits.is_zero());
        for key in Vec::from_iter(nonzero.map(|draw| draw.key).take(SHRINK_LIMIT)) {
            let simpler = input.redrawing(key, 0, Style::Zeros);
            let trial = self.entry.trial(&simpler, self.limit);
            if matches!(trial.verdict, Verdict::Differ(..)) {
                (input, best) = (simpler, trial);
            }
        }
        let Verdict::Differ(difference, actual) = &best.verdict else { return None };
        Some(self.entry.describe(&input, &best.expected, actual, difference))
    }

    /// One thread cannot see that the rest of its warp went another way. It can see that the PTX executes a warp-wide
    /// instruction on some inputs only, where the IR executes it on both. One that is never executed was dead.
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
            let input = skipped_on.as_ref().filter(|_| *was_executed)?;
            Some(self.entry.describe_sunk(input, &self.entry.trial(input, self.limit).expected, name, *site))
        })
    }

    pub fn coverage(&self, blank: FunctionCoverage) -> FunctionCoverage {
        let commonest = self.discarded.iter().max_by_key(|(_, count)| **count).map(|((reason, at), _)| {
            at.and_then(|at| self.entry.pair.reference.show(at))
                .map_or(reason.clone(), |text| format!("{reason}, at `{text}`"))
        });
        FunctionCoverage {
            inputs: self.compared,
            discarded: self.discarded.values().sum(),
            blocks_reached: self.compared_blocks.iter().filter(|(function, _)| *function == self.entry.index).count(),
            inconclusive: self.doubt.clone().or(commonest.filter(|_| self.compared == 0)),
            ..blank
        }
    }
}
