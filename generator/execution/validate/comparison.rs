//! Judges one input. A difference stands only if no other right run of the IR could explain it.

use super::events::Event;
use super::input::Input;
use super::run::{Actual, Entry, Expected, limit_to_repeat};
use super::{prologue, regions};
use crate::execution::eval::{AccessLog, Stop};
use crate::execution::machine::{self, Byte, Memory};
use rustc_hash::FxHashMap;

/// The PTX may take this many steps for each of the IR's, since a division or a copy can become a loop.
const PTX_STEPS_PER_STEP: u64 = 200;
const LEAST_PTX_STEPS: u64 = 20_000;

/// Beyond this many of the IR's steps, the PTX gets fewer for each, so that an endless loop ends within seconds.
const SHORT_RUN: u64 = 100_000;
const PTX_STEPS_PER_LATER_STEP: u64 = 16;

pub const OPEN_PATH: &str = "its path depends on a result that the IR leaves open";

#[derive(Clone, Debug, PartialEq)]
pub enum Difference {
    /// One side returns, exits, traps or faults, and the other does something else.
    End,
    /// The PTX did not repeat the IR's event with this index. An index past the last means that the PTX added an event.
    Event(usize),
    /// The results differ at this byte.
    Result(usize),
    /// Memory differs at this address.
    Memory(u64),
}

pub enum Verdict {
    Agree(Box<Actual>),
    /// The input shows nothing, for this reason.
    Discarded(String),
    Differ(Difference, Box<Actual>),
}

pub struct Trial {
    pub expected: Expected,
    pub verdict: Verdict,
    pub ir_steps: u64,
    pub ptx_steps: u64,
}

pub fn differs(expected: Byte, actual: Byte) -> bool {
    (expected.bits ^ actual.bits) & !(expected.undefined | expected.uncertain | actual.uncertain) != 0
}

pub fn byte_at(memory: &Memory, address: u64) -> Byte {
    memory.load(address, 1).map_or(Byte::garbage(address), |word| word.byte(0))
}

impl Entry<'_> {
    /// Runs both sides on one input, and judges them. The IR may take at most `limit` steps.
    pub fn trial(&self, input: &Input, limit: u64) -> Trial {
        let mut expected = self.run_ir(input, self.pair.variables.first_layout(), limit, false);
        let (mut steps, mut ptx_steps) = (expected.steps, 0);
        let discarded = |reason: &str| Verdict::Discarded(reason.to_owned());
        let verdict = match &expected.end {
            Err(Stop::Undefined(cause)) => match &self.pair.variables.first_layout().missing {
                Some(name) => discarded(&format!("the evaluator cannot hold the initial value of `{name}`")),
                None => discarded(&format!("the IR reaches undefined behaviour: {cause}")),
            },
            Err(Stop::Unsupported(why)) => discarded(why),
            Err(Stop::OverBudget) => discarded("it takes more steps or memory than the budget allows"),
            Err(Stop::Endless) => discarded("it never ends while one thread runs alone"),
            _ => {
                let later = steps.saturating_sub(SHORT_RUN);
                let allowed = LEAST_PTX_STEPS + (steps - later) * PTX_STEPS_PER_STEP + later * PTX_STEPS_PER_LATER_STEP;
                let for_prologue = prologue::most_steps(self.pair.variables);
                if let Some(code) = &self.machine_code {
                    let verdict = code.judge(self, input, &mut expected, allowed + for_prologue, &mut ptx_steps);
                    return Trial { expected, verdict, ir_steps: steps, ptx_steps };
                }
                let mut actual = self.run_ptx(input, &expected, allowed + for_prologue);
                ptx_steps = actual.steps;
                let differences = self.differences(&expected, &actual);
                match &actual.end {
                    Err(machine::Stop::Unsupported(why)) => discarded(why),
                    Err(machine::Stop::OverBudget) => discarded("the PTX does not finish within the budget"),
                    _ if !differences.is_empty() && !expected.trace.has_guessed && !actual.has_guessed => {
                        self.confirm(input, &mut expected, actual, differences, &mut steps)
                    }
                    _ if !differences.is_empty() && !expected.trace.has_guessed => discarded(OPEN_PATH),
                    // Whether these extra runs of the IR take place depends on the PTX, so their steps are charged to
                    // the PTX's budget.
                    _ => match self.beyond_rounding(input, &expected, &mut actual, &differences, &mut ptx_steps) {
                        Some((exact, differences)) => {
                            let layout = self.pair.variables.first_layout();
                            expected = self.run_ir(&exact, layout, limit_to_repeat(steps), false);
                            self.confirm(&exact, &mut expected, actual, differences, &mut ptx_steps)
                        }
                        None if differences.is_empty() => Verdict::Agree(actual.into()),
                        None => discarded(OPEN_PATH),
                    },
                }
            }
        };
        Trial { expected, verdict, ir_steps: steps, ptx_steps }
    }

    pub fn differences(&self, expected: &Expected, actual: &Actual) -> Vec<Difference> {
        use machine::Stop as Ptx;
        let has_same_end = match (&expected.end, &actual.end) {
            (_, Err(Ptx::Halted)) if actual.stray.is_some() => return vec![Difference::Event(actual.events)],
            (Ok(_), Ok(_)) | (Err(Stop::Exit), Err(Ptx::Exit)) => true,
            (Ok(_), Err(Ptx::Exit)) | (Err(Stop::Exit), Ok(_)) => self.signature.is_kernel,
            // A launch that fails leaves no memory to look at.
            (Err(Stop::Trap), Err(Ptx::Trap)) | (Err(Stop::Abort), Err(Ptx::Halted)) => return Vec::new(),
            _ => false,
        };
        if !has_same_end {
            return vec![Difference::End];
        }
        let results = expected.end.iter().flatten().zip(actual.end.iter().flatten()).enumerate();
        let in_result = results.filter(|(_, (ours, theirs))| differs(**ours, **theirs));

        let addresses = self.wrong_addresses(&expected.memory, &actual.memory);
        let missing = (actual.events < expected.trace.events.len()).then_some(Difference::Event(actual.events));
        let in_result = in_result.map(|(offset, _)| Difference::Result(offset));
        in_result.chain(addresses.into_iter().map(Difference::Memory)).chain(missing).collect()
    }

    /// The addresses at which the PTX leaves a byte that the IR does not allow, in ascending order.
    pub fn wrong_addresses(&self, expected: &Memory, actual: &Memory) -> Vec<u64> {
        let only_actual = actual.written().filter(|address| !expected.is_written(*address));
        let is_wrong = |address: &u64| {
            regions::is_observable(*address) && differs(byte_at(expected, *address), byte_at(actual, *address))
        };
        let mut addresses = Vec::from_iter(expected.written().chain(only_actual).filter(is_wrong));
        addresses.sort_unstable();
        let mut is_shown = FxHashMap::default();
        addresses.retain(|address| {
            let Some((variable, offset)) = self.pair.variables.at(*address) else { return true };
            let start = address - offset;
            *is_shown.entry(start).or_insert_with(|| self.pair.shows_contents(variable, start, actual))
        });
        addresses
    }

    /// Whether a run has broken a promise about aliasing that the compiler under test may rely on.
    pub fn breaks_promise(&self, log: &AccessLog) -> bool {
        if self.machine_code.is_some() { log.changes_invariant } else { log.has_forbidden_overlap }
    }

    /// Checks that neither a broken aliasing promise nor the address of a private object explains the difference. Both
    /// are too costly to track on every input. If the difference stands, `expected` then has a log.
    pub fn confirm(
        &self,
        input: &Input,
        expected: &mut Expected,
        actual: Actual,
        mut differences: Vec<Difference>,
        steps: &mut u64,
    ) -> Verdict {
        fn events(run: &Expected) -> impl Iterator<Item = &Event> {
            run.trace.events.iter().map(|(event, _)| event)
        }
        for layout in self.pair.variables.other_layouts() {
            let other = self.run_ir(input, layout, limit_to_repeat(expected.steps), false);
            *steps += other.steps;
            let has_same_path =
                other.steps == expected.steps && other.end.as_ref().err() == expected.end.as_ref().err();
            if !has_same_path || !events(&other).eq(events(expected)) {
                return Verdict::Discarded("its path depends on where an object lies".to_owned());
            }
            // Two addresses can agree in some of their bytes, so a byte counts only if its neighbours are unchanged
            // too.
            let stays = |byte: &dyn Fn(&Expected, u64) -> Option<Byte>, at: u64| {
                (at.saturating_sub(7)..at + 8).all(|near| byte(expected, near) == byte(&other, near))
            };
            differences.retain(|difference| match difference {
                Difference::Result(offset) => {
                    stays(&|run, at| run.end.as_ref().ok()?.get(at as usize).copied(), *offset as u64)
                }
                Difference::Memory(address) => stays(&|run, at| Some(byte_at(&run.memory, at)), *address),
                Difference::End | Difference::Event(_) => true,
            });
            if differences.is_empty() {
                return Verdict::Agree(actual.into());
            }
        }
        *steps += 2 * expected.steps;
        *expected = self.run_ir(input, self.pair.variables.first_layout(), expected.steps + 1, true);
        let overlaps = !expected.trace.overlapping.is_empty();
        let may_break_promise = |log: &AccessLog| self.breaks_promise(log) || (overlaps && log.is_incomplete);
        if expected.trace.has_guessed || expected.log.as_ref().is_some_and(may_break_promise) {
            return Verdict::Discarded("the input breaks what the IR promises about aliasing".to_owned());
        }
        Verdict::Differ(differences.swap_remove(0), actual.into())
    }
}
