//! Keeps the inputs that reached new blocks, and derives others from them.
//!
//! A branch is turned by changing one of the integers that the run had read, so that the operands of a comparison meet.
//! That integer is often an operand itself, which Redqueen calls input-to-state correspondence. Otherwise a first guess
//! shows how the distance between the operands depends on it, and the secant method gives the next.

use super::events::{Draw, Source};
use super::input::{Input, Style};
use super::regions;
use super::run::Expected;
use crate::execution::edges::random::{nudge, pick};
use crate::execution::eval::{Comparison, Location};
use crate::execution::machine::mask;
use crate::languages::ir::Type;
use fastrand::Rng;
use rustc_hash::FxHashSet;

/// A comparison most often depends on a size, an index, or one of this many values that were read last.
const RECENT: usize = 4;

/// A packed operand is looked for among this many values that were read last.
const RECENT_LANES: usize = 64;

/// The most guesses for one integer and one comparison.
const GUESSES: u8 = 3;

/// A value that a run has read.
#[derive(Clone, Copy)]
struct Value {
    key: u64,
    bits: i64,
    /// The number of bytes, if the value is a number in memory.
    size: Option<u64>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// The value is an integer parameter or a special register, and so is likely a size or an index.
    Size,
    Integer,
    Pointer,
    Other,
}

struct Parent {
    input: Input,
    values: Vec<Value>,
    sizes: Vec<Value>,
    comparisons: Vec<Comparison>,
}

/// A new value for one integer of the input, which is meant to flip the outcome of a comparison.
struct Guess {
    at: Location,
    /// The integer before the change, and the distance between the operands that it gave.
    before: Value,
    distance: i64,
    bits: i64,
    left: u8,
}

#[derive(Default)]
pub struct Corpus {
    /// The tests for equality whose operands have been equal on some input. It is `None` unless the search solves such
    /// tests even where they guard no new block. That matters for ptxas, which substitutes one operand for the other
    /// wherever it knows them to be equal, in a `select` as well as behind a branch.
    equalities: Option<FxHashSet<Location>>,
    parents: Vec<Parent>,
    /// The guess that the latest input tries.
    guess: Option<Guess>,
    /// The input that follows from the latest run, if one does.
    sequel: Option<Input>,
}

impl Value {
    fn of(draw: &Draw) -> Self {
        let is_size = matches!(draw.source, Source::Register(_)) || regions::in_parameter(draw.key).is_some();
        let (bits, kind) = match draw.ty {
            Type::Int(width @ ..=64) => (draw.bits.signed(width), if is_size { Kind::Size } else { Kind::Integer }),
            Type::Pointer(_) => (draw.bits.clone(), Kind::Pointer),
            _ => (draw.bits.clone(), Kind::Other),
        };
        let size = match draw.source {
            Source::Memory(size @ ..=8) if kind != Kind::Pointer => Some(size),
            _ => None,
        };
        Self { key: draw.key, bits: bits.word() as i64, size, kind }
    }

    fn is_integer(&self) -> bool {
        matches!(self.kind, Kind::Size | Kind::Integer)
    }
}

fn distance(comparison: &Comparison) -> i64 {
    comparison.operands[1].wrapping_sub(comparison.operands[0])
}

fn pick_any<T: Copy>(rng: &mut Rng, choices: impl Iterator<Item = T>) -> Option<T> {
    let choices = Vec::from_iter(choices);
    (!choices.is_empty()).then(|| *pick(rng, &choices))
}

impl Parent {
    /// The input with the same sizes and indices, and other data.
    fn with_other_data(&self, seed: u64, style: Style) -> Input {
        self.input.restyled(seed, style).pinning(self.sizes.iter().map(|size| (size.key, size.bits as u64)))
    }

    /// The input with a few of its values drawn anew.
    fn redrawn(&self, rng: &mut Rng) -> Input {
        (0..rng.u8(1..4)).fold(self.input.clone(), |input, _| {
            let (values, styles) = match rng.bool() && !self.sizes.is_empty() {
                true => (&self.sizes, [Style::Constants, Style::Small]),
                false => (&self.values, [Style::Constants, Style::Mixed]),
            };
            if values.is_empty() {
                return input;
            }
            input.redrawing(pick(rng, values).key, rng.u64(..), *pick(rng, &styles))
        })
    }

    /// Makes a comparison's operands equal, if one of them is the bits of neighbouring lanes or of a float.
    fn with_lanes_equal(&self, comparison: &Comparison) -> Option<Input> {
        let ([a, b], read) = (comparison.operands, &self.values[..comparison.values_made_up]);
        let recent = &read[read.len().saturating_sub(RECENT_LANES)..];
        [8, 4, 2, 1].into_iter().flat_map(|count| recent.windows(count)).find_map(|lanes| {
            let (start, size) = (lanes[0].key, lanes[0].size?);
            let width = 8 * size * lanes.len() as u64;
            let is_packed = lanes.iter().zip(0..).all(|(it, at)| it.size == Some(size) && it.key == start + at * size);
            if !is_packed || width > 64 || (lanes.len() == 1 && lanes[0].is_integer()) {
                return None;
            }
            let (shift, kept) = (|lane: &Value| 8 * (lane.key - start), mask(8 * size as u32));
            let word: u64 = lanes.iter().map(|lane| (lane.bits as u64 & kept) << shift(lane)).sum();
            let extended = (word as i64) << (64 - width) >> (64 - width);
            let [_, wanted] = [[a, b], [b, a]].into_iter().find(|[operand, _]| *operand == extended)?;
            Some(self.input.pinning(lanes.iter().map(|lane| (lane.key, wanted as u64 >> shift(lane) & kept))))
        })
    }

    fn guess(&self, rng: &mut Rng, comparison: &Comparison) -> Option<Guess> {
        let ([a, b], read) = (comparison.operands, &self.values[..comparison.values_made_up]);
        let guess =
            |before, bits| Guess { at: comparison.at, before, distance: distance(comparison), bits, left: GUESSES };
        // A pointer can only become null. Any other address might break a promise that two do not alias.
        if let Some(pointer) =
            read.iter().find(|it| it.kind == Kind::Pointer && [[it.bits, 0], [0, it.bits]].contains(&[a, b]))
        {
            return Some(Guess { left: 0, ..guess(*pointer, 0) });
        } else if [a, b].iter().any(|operand| regions::is_observable(*operand as u64)) {
            return None;
        }
        let integers = || read.iter().rev().copied().filter(Value::is_integer);
        if rng.bool()
            && let Some(operand) = pick_any(rng, integers().filter(|it| it.bits == a || it.bits == b).take(RECENT))
        {
            return Some(guess(operand, if operand.bits == a { b } else { a }.wrapping_add(nudge(rng))));
        }
        let sizes = self.sizes.iter().copied();
        let value = pick_any(rng, sizes.chain(integers().take(RECENT).filter(|it| it.kind != Kind::Size)))?;
        let step = distance(comparison).wrapping_mul(*pick(rng, &[1, -1])).wrapping_add(nudge(rng));
        // Sizes and indices are seldom negative.
        let bits = value.bits.wrapping_add(if step == 0 { 1 } else { step });
        Some(guess(value, if value.kind == Kind::Size && value.bits >= 0 && bits < 0 { value.bits / 2 } else { bits }))
    }
}

impl Corpus {
    pub fn new(solves_equalities: bool) -> Self {
        Self { equalities: solves_equalities.then(FxHashSet::default), ..Self::default() }
    }

    fn is_unsolved(&self, comparison: &Comparison) -> bool {
        comparison.is_equality && self.equalities.as_ref().is_some_and(|solved| !solved.contains(&comparison.at))
    }

    pub fn has_branched(&self) -> bool {
        self.parents.len() > 1
    }

    /// Takes note of a run. An input that `is_new` is kept, and its path is tried again with ordinary numbers, whose
    /// results are compared more closely than those of edge values.
    pub fn learn(&mut self, rng: &mut Rng, input: &Input, run: &Expected, mut is_new: bool) {
        if let Some(solved) = self.equalities.as_mut()
            && run.end.is_ok()
        {
            for comparison in run.trace.comparisons.iter().filter(|it| it.is_equality && distance(it) == 0) {
                is_new |= solved.insert(comparison.at);
            }
        }
        let guess = self.guess.take();
        if !is_new {
            self.guess = guess.and_then(|guess| guess.refined(rng, &run.trace.comparisons));
            self.sequel = self.guess.as_ref().map(|guess| input.pinning([(guess.before.key, guess.bits as u64)]));
            return;
        }
        let values = Vec::from_iter(run.trace.draws.iter().map(Value::of));
        let sizes = values.iter().copied().filter(|value| value.kind == Kind::Size).collect();
        let parent = Parent { input: input.clone(), values, sizes, comparisons: run.trace.comparisons.clone() };
        if run.end.is_ok() && (input.may_meet_floats() || !self.parents.is_empty()) {
            self.sequel = Some(parent.with_other_data(rng.u64(..), Style::Ordinary));
        }
        self.parents.push(parent);
    }

    pub fn sequel(&mut self) -> Option<Input> {
        self.sequel.take()
    }

    /// Picks an input, preferring later ones, and varies it at random. `style` is for its data.
    pub fn variation(&self, rng: &mut Rng, style: Style) -> Input {
        let count = self.parents.len() as u32;
        let parent = &self.parents[rng.u32(..count).max(rng.u32(..count)) as usize];
        if rng.bool() { parent.redrawn(rng) } else { parent.with_other_data(rng.u64(..), style) }
    }

    /// On half of the calls, returns an input that is meant to flip a branch. `is_open` says whether a comparison's
    /// block leads to one that has not been reached.
    pub fn turning(&mut self, rng: &mut Rng, is_open: impl Fn(Location) -> bool) -> Option<Input> {
        if self.parents.iter().all(|parent| parent.comparisons.is_empty()) || rng.bool() {
            return None;
        }
        let (parent, open) = (0..self.parents.len().min(RECENT)).find_map(|_| {
            let parent = pick(rng, &self.parents);
            Some((
                parent,
                pick_any(rng, parent.comparisons.iter().filter(|it| is_open(it.at) || self.is_unsolved(it)))?,
            ))
        })?;
        if self.is_unsolved(open)
            && rng.bool()
            && let Some(input) = parent.with_lanes_equal(open)
        {
            return Some(input);
        }
        // The branch may also depend on a comparison in an earlier block, or in a callee.
        let guess = match rng.u8(..4) {
            0 => {
                let comparison = pick(rng, &parent.comparisons);
                parent.guess(rng, comparison)?
            }
            _ => parent.guess(rng, open)?,
        };
        let input = parent.input.pinning([(guess.before.key, guess.bits as u64)]);
        self.guess = Some(guess);
        Some(input)
    }
}

impl Guess {
    /// The next guess by the secant method, given the comparisons of the run that tried this one.
    fn refined(self, rng: &mut Rng, comparisons: &[Comparison]) -> Option<Self> {
        let now = distance(comparisons.iter().find(|it| it.at == self.at)?);
        let (moved, gained) = (self.bits.checked_sub(self.before.bits)?, self.distance.checked_sub(now)?);
        let bits = self.bits.checked_add(now.checked_mul(moved)?.checked_div(gained)?)?;
        // If the operands are already equal and nothing new was reached, the comparison flips at a neighbouring value.
        let bits = if bits == self.bits { bits.checked_add(*pick(rng, &[1, -1]))? } else { bits };
        let before = Value { bits: self.bits, ..self.before };
        Some(Self { at: self.at, before, distance: now, bits, left: self.left.checked_sub(1)? })
    }
}
