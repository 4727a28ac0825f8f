//! Compares the outputs that contraction or an approximation has left uncertain.
//!
//! The IR runs again many times with its roundings jittered. The leading bits of a word that none of those runs changes
//! are the same under every right compilation, so the PTX must have them too.

use super::comparison::{Difference, byte_at};
use super::events::{Event, Source, may_be_equal};
use super::input::Input;
use super::regions;
use super::run::{Actual, Entry, Expected, limit_to_repeat};
use crate::execution::machine::{Byte, Memory, Word, mask};
use itertools::Itertools;

/// The number of jittered runs. If a comparison's threshold lies between two right results, nearly half of the runs
/// cross it, so at least one of this many does.
const JITTERED_RUNS: u64 = 32;

/// A run of more steps than this is not jittered, since repeating it would cost too much.
const LONGEST_JITTERED: u64 = 400_000;

/// The place of 32 bits of a run's output.
#[derive(Clone, Copy)]
enum Output {
    Operand { event: usize, position: usize, shift: u32 },
    Result(usize),
    Memory(u64),
}

/// An output in which the two sides differ.
struct Suspect {
    output: Output,
    expected: u64,
    actual: u64,
    /// The bits that a jittered run has changed, or has left unknown.
    varied: u64,
}

fn in_memory(memory: &Memory, address: u64) -> Word {
    let by_bytes = || Word::from_bytes(&[0, 1, 2, 3].map(|offset| byte_at(memory, address + offset)));
    memory.load(address, 4).unwrap_or_else(|_| by_bytes())
}

fn in_result(result: &[Byte], offset: usize) -> Option<Word> {
    Some(Word::from_bytes(result.get(offset..result.len().min(offset + 4))?))
}

impl Output {
    fn of_ir(self, run: &Expected) -> Option<Word> {
        match self {
            Self::Operand { event, position, shift } => {
                let (Event::Instruction(instruction), _) = run.trace.events.get(event)? else { return None };
                Some(instruction.operands.get(position)?.map(|bits| bits >> shift).truncated(32))
            }
            Self::Result(offset) => in_result(run.end.as_ref().ok()?, offset),
            Self::Memory(address) => Some(in_memory(&run.memory, address)),
        }
    }

    fn of_ptx(self, run: &Actual) -> Option<Word> {
        match self {
            Self::Operand { event, position, shift } => {
                Some(run.inexact_events.get(&event)?.operands.get(position)?.map(|bits| bits >> shift).truncated(32))
            }
            Self::Result(offset) => in_result(run.end.as_ref().ok()?, offset),
            Self::Memory(address) => Some(in_memory(&run.memory, address)),
        }
    }
}

impl Suspect {
    fn new(output: Output, expected: &Expected, actual: &Actual) -> Option<Self> {
        let (expected, actual) = (output.of_ir(expected)?.bits, output.of_ptx(actual)?.bits);
        Some(Self { output, expected, actual, varied: 0 })
    }

    /// Whether the sides differ in a higher bit than any that has varied.
    fn stands(&self) -> bool {
        (self.expected ^ self.actual).leading_zeros() < self.varied.leading_zeros()
    }

    fn difference(&self) -> Difference {
        let highest_byte = (self.expected ^ self.actual).ilog2() / 8;
        match self.output {
            Output::Operand { event, .. } => Difference::Event(event),
            Output::Result(offset) => Difference::Result(offset + highest_byte as usize),
            Output::Memory(address) => Difference::Memory(address + u64::from(highest_byte)),
        }
    }
}

/// Whether an uncertain float differs by more than its last few places. This filter only saves jittered runs that would
/// show nothing.
fn is_far_apart(output: Output, expected: &Expected, actual: &Actual) -> bool {
    let Some(ours) = output.of_ir(expected).filter(|ours| ours.uncertain != 0) else { return false };
    let Some(theirs) = output.of_ptx(actual) else { return false };
    let differing = ours.bits ^ theirs.bits;
    let half = if differing > mask(16) { mask(16) << 16 } else { mask(16) };
    let is_nan = |word: Word| f32::from_bits(word.bits as u32).is_nan();
    differing > mask(8) && ours.uncertain & half == half && !(is_nan(ours) && is_nan(theirs))
}

/// Whether the jittered run went the way of the first, and differs from it only in what that left uncertain.
fn has_same_path(first: &Expected, jittered: &Expected) -> bool {
    let is_alike = |((ours, _), (theirs, _)): (&(Event, _), &(Event, _))| match (ours, theirs) {
        (Event::Instruction(ours), Event::Instruction(theirs)) => {
            ours.name == theirs.name && ours.operands.iter().zip(&theirs.operands).all(|(a, b)| may_be_equal(a, b))
        }
        _ => ours == theirs,
    };
    !jittered.trace.has_guessed
        && jittered.steps == first.steps
        && jittered.end.as_ref().err() == first.end.as_ref().err()
        && jittered.trace.blocks == first.trace.blocks
        && jittered.trace.events.len() == first.trace.events.len()
        && first.trace.events.iter().zip(&jittered.trace.events).all(is_alike)
}

impl Entry<'_> {
    /// The outputs that are uncertain in the IR, and far from the PTX's.
    fn far_apart(&self, expected: &Expected, actual: &Actual) -> Vec<Output> {
        let operands = actual.inexact_events.iter().flat_map(|(&event, instruction)| {
            let halves = (0..instruction.operands.len()).cartesian_product([0, 32]);
            halves.map(move |(position, shift)| Output::Operand { event, position, shift })
        });
        let results = (0..expected.end.as_ref().map_or(0, Vec::len)).step_by(4).map(Output::Result);
        let is_shown = |address: u64| {
            let variable = self.pair.variables.at(address);
            variable.is_none_or(|(it, offset)| self.pair.shows_contents(it, address - offset, &actual.memory))
        };
        let words = expected.memory.written().map(|address| address & !3).dedup();
        let words = words.filter(|address| {
            regions::is_observable(*address)
                && is_far_apart(Output::Memory(*address), expected, actual)
                && is_shown(*address)
        });
        let others = operands.chain(results).filter(|output| is_far_apart(*output, expected, actual));
        others.chain(words.sorted().map(Output::Memory)).collect()
    }

    /// Finds the differences that no rounding explains. It checks `differences`, which were found past a branch on an
    /// uncertain value, or else the uncertain outputs. It also returns a variant of the input on which the IR's run
    /// treats its roundings as exact.
    pub fn beyond_rounding(
        &self,
        input: &Input,
        expected: &Expected,
        actual: &mut Actual,
        differences: &[Difference],
        steps: &mut u64,
    ) -> Option<(Input, Vec<Difference>)> {
        if !input.has_tame_numbers() || expected.steps > LONGEST_JITTERED {
            return None;
        }
        let (mut outputs, mut others) = (Vec::new(), Vec::new());
        for difference in differences {
            match difference {
                Difference::Result(offset) => outputs.push(Output::Result(offset & !3)),
                Difference::Memory(address) => outputs.push(Output::Memory(address & !3)),
                Difference::End | Difference::Event(_) => others.push(difference.clone()),
            }
        }
        if differences.is_empty() && actual.end.is_ok() {
            outputs = self.far_apart(expected, actual);
        }
        let mut suspects = Vec::from_iter(outputs.into_iter().filter_map(|it| Suspect::new(it, expected, actual)));
        if suspects.is_empty() && others.is_empty() {
            return None;
        }

        // The PTX was given the first run's made-up results, so the other runs need the same ones.
        let results = expected.trace.draws.iter().filter(|draw| matches!(draw.source, Source::Result(_)));
        let input = input.pinning(results.map(|draw| (draw.key, draw.bits.word())));
        for seed in 1..=JITTERED_RUNS {
            let layout = self.pair.variables.first_layout();
            let run = self.run_ir(&input.jittered(seed), layout, limit_to_repeat(expected.steps), false);
            *steps += run.steps;
            suspects.retain_mut(|suspect| {
                let word = suspect.output.of_ir(&run);
                suspect.varied |= word.map_or(u64::MAX, |word| (word.bits ^ suspect.expected) | word.unknown());
                suspect.stands()
            });
            if (suspects.is_empty() && others.is_empty()) || !has_same_path(expected, &run) {
                return None;
            }
        }
        if let Some(Suspect { output: Output::Operand { event, .. }, .. }) = suspects.first() {
            actual.stray = actual.inexact_events.remove(event).map(|it| Event::Instruction(it.into()));
        }
        Some((input.jittered(0), suspects.iter().map(Suspect::difference).chain(others).collect()))
    }
}
