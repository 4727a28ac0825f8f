//! Runs a call's kernel as one thread on the PTX machine, and compares two such runs.

use super::arguments::POINTEES;
use super::compile::Kernel;
use crate::execution::machine::{Fill, Object, Space, Stop, Word};
use crate::execution::recording::{MOST_BYTES, Recording, Trace};
use itertools::Itertools;

/// The address of a kernel's results, which are eight bytes apart.
pub const OUT: u64 = 1 << 32;

const MOST_STEPS: u64 = 100_000;

/// Every special register holds 1, which is within the range that LLVM assumes of each. A fourth component is always 0.
fn special_register(name: &str) -> Option<u64> {
    (!name.ends_with(".w")).then_some(1)
}

/// What one or more kernels have done in turn.
pub struct Run {
    recording: Recording,
    /// Why a kernel did not return, if one did not.
    stop: Option<Stop>,
}

pub struct Difference {
    /// The position of the result that differs, if it is one.
    pub slot: Option<usize>,
    pub text: String,
}

impl Run {
    /// `contents` gives the word that memory starts with at an address.
    pub fn new(contents: impl Fn(u64) -> u64 + 'static) -> Self {
        let pointees = |space: Space| Object {
            start: space.window() + POINTEES.start,
            size: POINTEES.end - POINTEES.start,
            fill: Fill::Input,
            is_read_only: space == Space::Const,
        };
        let out = Object { start: OUT, size: MOST_BYTES, fill: Fill::Undefined, is_read_only: false };
        let objects = [Space::Global, Space::Shared, Space::Const].map(pointees).into_iter().chain([out]).collect();
        Self { recording: Recording::new(objects, contents, special_register), stop: None }
    }

    /// Runs the kernel, which stores its results from `first_slot` on.
    pub fn then(mut self, kernel: &Kernel, first_slot: usize, row: &[u64]) -> Self {
        let arguments = [OUT + 8 * first_slot as u64].into_iter().chain(row.iter().copied());
        let end = self.recording.call(&kernel.program, &kernel.name, arguments, MOST_STEPS);
        self.stop = self.stop.or(end.err());
        self
    }

    /// Says why this run cannot serve as the standard for another, if it cannot.
    pub fn obstacle(&self) -> Option<String> {
        self.stop.as_ref().filter(|stop| !matches!(stop, Stop::Exit | Stop::Trap)).map(|_| self.ending())
    }

    /// The mnemonic of an instruction that was recorded instead of being executed.
    pub fn opaque(&self) -> Option<&str> {
        self.recording.trace.first_opaque.as_deref()
    }

    fn ending(&self) -> String {
        match &self.stop {
            None => "it returns".to_owned(),
            Some(Stop::Exit) => "it exits".to_owned(),
            Some(Stop::Trap) => "it traps".to_owned(),
            Some(Stop::Fault(what)) => format!("it {what}"),
            Some(Stop::Unsupported(why)) => why.clone(),
            Some(Stop::OverBudget | Stop::Halted) => "it does not end".to_owned(),
        }
    }

    /// The first difference between this run and `expected`.
    pub fn difference_from(&self, expected: &Self) -> Option<Difference> {
        let elsewhere = |text: String| Some(Difference { slot: None, text });
        if self.stop != expected.stop {
            return elsewhere(format!("{}, where {}", self.ending(), expected.ending()));
        }
        let (ours, theirs) = (&self.recording.trace, &expected.recording.trace);
        let only_in = |trace: &Trace, other: &Trace| match trace.events.difference(&other.events).next() {
            Some(event) => format!("`{}({:#x})`", event.name, event.operands.iter().format(", ")),
            None if trace.has_fence && !other.has_fence => "`fence()`".to_owned(),
            None => "nothing".to_owned(),
        };
        if ours.events != theirs.events || ours.has_fence != theirs.has_fence {
            return elsewhere(format!("it executes {} for {}", only_in(ours, theirs), only_in(theirs, ours)));
        }
        self.recording.written_words(&expected.recording, 8).find_map(|(address, actual, expected)| {
            let slot = (OUT..OUT + MOST_BYTES).contains(&address).then(|| (address - OUT) as usize / 8);
            let verb = if slot.is_some() { "gives" } else { "leaves in memory" };
            let text = || format!("it {verb} {} for {}", show(actual), show(expected));
            (!may_stand_for(actual, expected)).then(|| Difference { slot, text: text() })
        })
    }
}

/// Whether `actual` is a right result. Where both words are wholly uncertain, as two approximations are,
/// the machine's own values for them must agree.
fn may_stand_for(actual: Word, expected: Word) -> bool {
    let are_approximate = actual.uncertain == expected.uncertain && expected.unknown() == u64::MAX;
    let (open, doubtful) =
        if are_approximate { (expected.undefined, actual.undefined) } else { (expected.unknown(), actual.unknown()) };
    ((actual.bits ^ expected.bits) | doubtful) & !open == 0
}

fn show(word: Word) -> String {
    match word {
        Word { undefined: u64::MAX, .. } => "garbage".to_owned(),
        Word { uncertain: 0, .. } => format!("{:#x}", word.bits & !word.undefined),
        _ => format!("{:#x} with the bits {:#x} left open", word.bits & !word.undefined, word.uncertain),
    }
}
