//! Runs PTX as one thread and records all that it does, so that two compilations can be compared without their IR.

use super::machine::{Byte, Environment, Memory, Objects, Opacity, PtxProgram, Stop, Word, mix};
use crate::languages::consistency::Consistency;
use itertools::Itertools;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The most bytes of memory that a run may touch.
pub const MOST_BYTES: u64 = 1 << 20;

/// Something that the machine does not execute itself.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Event {
    /// The opcode, the callee, or the special register with its `%`.
    pub name: String,
    pub operands: Vec<u64>,
}

/// What a run did beyond its memory.
pub struct Trace {
    special_register: fn(&str) -> Option<u64>,
    /// The events, in no particular order, since LLVM may merge or reorder those that have no effect.
    pub events: BTreeSet<Event>,
    pub has_fence: bool,
    /// The mnemonic of the first instruction that was recorded instead of being executed.
    pub first_opaque: Option<String>,
    /// Whether the run's path rested on uncertain bits.
    pub has_guessed: bool,
}

impl Environment for Trace {
    fn special_register(&mut self, name: &str) -> Word {
        let Some(value) = (self.special_register)(name) else { return Word::exact(0) };
        self.events.insert(Event { name: format!("%{name}"), operands: Vec::new() });
        Word::exact(value)
    }

    /// The results depend on the operands alone, so that both compilations get the same ones.
    fn opaque(&mut self, name: &str, _: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
        // The machine does not know the width of a negative constant here.
        let narrow = |bits: u64| i32::try_from(bits as i64).map_or(bits, |narrow| u64::from(narrow as u32));
        let operands = operands.iter().map(|operand| narrow(operand.bits)).collect_vec();
        let hash = operands.iter().fold(0, |hash, operand| mix(hash, *operand));
        (0..).zip(results).for_each(|(index, result)| *result = Word::exact(mix(hash, index)));
        self.first_opaque.get_or_insert_with(|| name.split('.').take(1).collect());
        self.events.insert(Event { name: name.to_owned(), operands });
        true
    }

    fn fence(&mut self, _: Consistency) {
        self.has_fence = true;
    }

    fn guessed(&mut self) {
        self.has_guessed = true;
    }
}

/// The memory and the trace that one or more calls leave behind.
pub struct Recording {
    pub memory: Memory,
    pub trace: Trace,
}

impl Recording {
    /// `contents` gives the word that input memory starts with at an address. `special_register` gives a register's
    /// value, or `None` for one that is a constant zero and whose reading is no event.
    pub fn new(
        objects: Objects,
        contents: impl Fn(u64) -> u64 + 'static,
        special_register: fn(&str) -> Option<u64>,
    ) -> Self {
        let trace = Trace {
            special_register,
            events: BTreeSet::new(),
            has_fence: false,
            first_opaque: None,
            has_guessed: false,
        };
        Self { memory: Memory::new(Rc::new(objects), MOST_BYTES, Rc::new(contents)), trace }
    }

    /// Calls a function, and returns the bytes of its result. Each argument is cut or repeated to its parameter's size.
    pub fn call(
        &mut self,
        program: &PtxProgram,
        function: &str,
        arguments: impl IntoIterator<Item = u64>,
        mut steps: u64,
    ) -> Result<Vec<Byte>, Stop> {
        let sizes = program.signature(function).into_iter().flat_map(|signature| &signature.parameters);
        let bytes = |(size, value): (&usize, u64)| {
            value.to_le_bytes().into_iter().cycle().take(*size).map(Byte::exact).collect()
        };
        let arguments = sizes.zip(arguments).map(bytes).collect_vec();
        program.run_alone(function, &arguments, &mut self.memory, &mut self.trace, &mut steps)
    }

    /// Each aligned word of `size` bytes that either run wrote: its address, its value here, and its value in `other`.
    pub fn written_words(&self, other: &Self, size: usize) -> impl Iterator<Item = (u64, Word, Word)> {
        let written = self.memory.written().chain(other.memory.written());
        let addresses = BTreeSet::from_iter(written.map(|address| address - address % size as u64));
        addresses.into_iter().filter_map(move |address| {
            Some((address, self.memory.load(address, size).ok()?, other.memory.load(address, size).ok()?))
        })
    }
}
