//! Runs a kernel as one thread on the PTX machine, and records all that it does.

use super::arguments::POINTEES;
use super::compile::Kernel;
use crate::execution::machine::{Access, Byte, Environment, Fill, Memory, Object, Opacity, Space, Stop, Word, mix};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The address of a kernel's results, which are eight bytes apart.
pub const OUT: u64 = 1 << 32;

const MOST_STEPS: u64 = 100_000;
const MOST_BYTES: u64 = 1 << 20;

/// What the machine does not execute itself: an instruction with its operands, or a special register.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    name: String,
    operands: Vec<u64>,
}

#[derive(Default)]
struct Surroundings {
    /// In no order, since LLVM may merge or reorder those that have no effect.
    events: BTreeSet<Event>,
    /// The mnemonic of the first instruction among them.
    opaque: Option<String>,
}

impl Environment for Surroundings {
    /// One is within the range that LLVM assumes of every register. The ISA makes a fourth component zero.
    fn special_register(&mut self, name: &str) -> Word {
        if name.ends_with(".w") {
            return Word::exact(0);
        }
        self.events.insert(Event { name: format!("%{name}"), operands: Vec::new() });
        Word::exact(1)
    }

    fn opaque(&mut self, name: &str, _: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
        // The machine does not know the width of a negative constant here.
        let narrow = |bits: u64| i32::try_from(bits as i64).map_or(bits, |narrow| u64::from(narrow as u32));
        let operands = operands.iter().map(|operand| narrow(operand.bits)).collect_vec();
        let hash = operands.iter().fold(0, |hash, operand| mix(hash, *operand));
        (0..).zip(results).for_each(|(index, result)| *result = Word::exact(mix(hash, index)));
        self.opaque.get_or_insert_with(|| name.split('.').take(1).collect());
        self.events.insert(Event { name: name.to_owned(), operands });
        true
    }

    fn access(&mut self, _: Access, _: u64, _: usize) {}

    fn fence(&mut self) {
        self.events.insert(Event { name: "fence".to_owned(), operands: Vec::new() });
    }

    fn guessed(&mut self) {}
}

/// What one or more kernels have done in turn.
pub struct Run {
    memory: Memory,
    surroundings: Surroundings,
    /// Why the last kernel did not return.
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
        let memory = Memory::new(Rc::new(objects), MOST_BYTES, Rc::new(contents));
        Self { memory, surroundings: Surroundings::default(), stop: None }
    }

    /// Runs the kernel, which stores its results from `first_slot` on.
    pub fn then(mut self, kernel: &Kernel, first_slot: usize, row: &[u64]) -> Self {
        let sizes = kernel.program.signature(&kernel.name).into_iter().flat_map(|signature| &signature.parameters);
        let values = [OUT + 8 * first_slot as u64].into_iter().chain(row.iter().copied());
        let bytes =
            |(size, value): (&usize, u64)| value.to_le_bytes().into_iter().take(*size).map(Byte::exact).collect();
        let arguments = sizes.zip(values).map(bytes).collect_vec();
        let (memory, surroundings) = (&mut self.memory, &mut self.surroundings);
        let end = kernel.program.run_alone(&kernel.name, &arguments, memory, surroundings, &mut { MOST_STEPS });
        self.stop = self.stop.or(end.err());
        self
    }

    /// Why this run can be no standard for another, if so.
    pub fn obstacle(&self) -> Option<String> {
        self.stop.as_ref().filter(|stop| !matches!(stop, Stop::Exit | Stop::Trap)).map(|_| self.ending())
    }

    /// The mnemonic of an instruction that was recorded instead of being executed.
    pub fn opaque(&self) -> Option<&str> {
        self.surroundings.opaque.as_deref()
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

    /// The first thing that this run does otherwise than `expected`.
    pub fn difference_from(&self, expected: &Self) -> Option<Difference> {
        let elsewhere = |text: String| Some(Difference { slot: None, text });
        if self.stop != expected.stop {
            return elsewhere(format!("{}, where {}", self.ending(), expected.ending()));
        }
        let only_in = |run: &Self, other: &Self| {
            let event = run.surroundings.events.difference(&other.surroundings.events).next();
            event.map_or("nothing".to_owned(), |it| format!("`{}({:#x})`", it.name, it.operands.iter().format(", ")))
        };
        if self.surroundings.events != expected.surroundings.events {
            return elsewhere(format!("it executes {} for {}", only_in(self, expected), only_in(expected, self)));
        }
        let words: BTreeSet<u64> = self.memory.written().chain(expected.memory.written()).map(|at| at & !7).collect();
        words.into_iter().find_map(|address| {
            let (actual, expected) = (self.memory.load(address, 8).ok()?, expected.memory.load(address, 8).ok()?);
            let slot = (OUT..OUT + MOST_BYTES).contains(&address).then(|| (address - OUT) as usize / 8);
            let verb = if slot.is_some() { "gives" } else { "leaves in memory" };
            let text = || format!("it {verb} {} for {}", show(actual), show(expected));
            (!may_stand_for(actual, expected)).then(|| Difference { slot, text: text() })
        })
    }
}

/// Where both words are wholly uncertain, as two approximations are, the machine's own values for them must agree.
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
