//! Runs both sides of a change on the PTX machine, as one thread, and looks for an input on which they compute otherwise.
//!
//! Two runs are compared only if they do the same with the rest of the GPU, and only in bits that the ISA fixes.

use super::Note;
use crate::execution::machine::{
    Access, Byte, Environment, Fill, Memory, Object, Opacity, PtxProgram, Space, Stop, Word, mask, mix,
};
use crate::languages::ptx::{self, Listing};
use itertools::Itertools;
use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::rc::Rc;

const RUNS: u64 = 48;
const MOST_STEPS: u64 = 20_000;
const MOST_BYTES: u64 = 1 << 20;

/// Each pointer leads to the middle of a region of this size, in global, shared and constant memory alike.
const REGION: u64 = 1 << 16;

/// As integers, and as `f16`, `f32` and `f64`.
const EDGES: [u64; 16] = [
    0,
    1,
    3,
    32,
    u64::MAX,
    0x8000,
    0x3c00,
    0x7fff_ffff,
    0x8000_0000,
    0x3fc0_0000,
    0x7fc0_0000,
    0xc020_0001,
    1 << 63,
    0x3ff8 << 48,
    0x7ff8 << 48,
    0xc004 << 48 | 1,
];

#[derive(Clone)]
struct Input {
    arguments: Vec<u64>,
    /// What every eight bytes of memory hold. With `None`, every four hold their address.
    memory: Option<u64>,
}

/// What a run did beyond its memory.
#[derive(Default, PartialEq)]
struct Events {
    registers: BTreeSet<String>,
    operations: Vec<(String, Vec<Word>)>,
    has_guessed: bool,
}

fn hash(value: impl std::hash::Hash) -> u64 {
    rustc_hash::FxBuildHasher.hash_one(value)
}

impl Environment for Events {
    /// The only thread of the only block.
    fn special_register(&mut self, name: &str) -> Word {
        self.registers.insert(name.to_owned());
        Word::exact(name.trim_start_matches("cluster_").starts_with('n').into())
    }

    fn opaque(&mut self, name: &str, _: Opacity, operands: &[Word], results: &mut [Word]) -> bool {
        self.operations.push((name.to_owned(), operands.to_vec()));
        let seed = hash((name, self.operations.len()));
        (0..).zip(results).for_each(|(index, result)| *result = Word::exact(mix(seed, index)));
        true
    }

    fn access(&mut self, _: Access, _: u64, _: usize) {}

    fn fence(&mut self) {}

    fn guessed(&mut self) {
        self.has_guessed = true;
    }
}

fn pointer(position: usize) -> u64 {
    REGION * (position as u64 + 1) + REGION / 2
}

fn value(seed: u64) -> u64 {
    EDGES.get(seed as usize % (2 * EDGES.len())).copied().unwrap_or(mix(seed, 0))
}

struct Function<'a> {
    name: &'a str,
    /// The size of each parameter, in bytes.
    sizes: &'a [usize],
}

struct Run {
    result: Vec<Byte>,
    memory: Memory,
    events: Events,
}

impl Function<'_> {
    fn run(&self, program: &PtxProgram, input: &Input) -> Result<Run, Stop> {
        let word = input.memory;
        let contents = move |address: u64| word.unwrap_or(address & mask(32) | (address + 4) << 32);
        let variables = program.variables().iter().map(|variable| variable.object.clone()).filter(|it| it.size > 0);
        let mut memory = Memory::new(Rc::new(variables.collect()), MOST_BYTES, Rc::new(contents));
        for space in [Space::Global, Space::Shared, Space::Const] {
            let (start, size) = (space.window() + REGION, REGION * self.sizes.len() as u64);
            memory.allocate(Object { start, size, fill: Fill::Input, is_read_only: false });
        }
        let bytes = |(value, size): (&u64, &usize)| {
            value.to_le_bytes().into_iter().cycle().take(*size).map(Byte::exact).collect()
        };
        let (arguments, mut events) =
            (input.arguments.iter().zip(self.sizes).map(bytes).collect_vec(), Events::default());
        let result = program.run_alone(self.name, &arguments, &mut memory, &mut events, &mut { MOST_STEPS })?;
        Ok(Run { result, memory, events })
    }

    /// Finds the parameters that are pointers, which PTX does not state: the function faults if one of them is null.
    fn pointers(&self, program: &PtxProgram) -> Vec<bool> {
        let plain =
            (0..self.sizes.len()).map(|index| if self.sizes[index] < 8 { 4 } else { pointer(index) }).collect_vec();
        let is_pointer = |index: usize| {
            let mut input = Input { arguments: plain.clone(), memory: None };
            input.arguments[index] = 0;
            matches!(self.run(program, &input), Err(Stop::Fault(_)))
        };
        (0..self.sizes.len()).map(|index| self.sizes[index] >= 8 && is_pointer(index)).collect()
    }

    fn difference(&self, programs: &[PtxProgram; 2]) -> Option<String> {
        let pointers = self.pointers(&programs[0]);
        (0..RUNS).find_map(|round| {
            let argument = |index: usize| match pointers[index] {
                true => pointer(index),
                false => value(mix(round, index as u64)) & mask(8 * self.sizes[index].clamp(1, 8) as u32),
            };
            let memory = (round % 2 == 0).then(|| value(mix(round, u64::MAX)));
            let input = Input { arguments: (0..pointers.len()).map(argument).collect(), memory };
            let (before, after) = (self.run(&programs[0], &input).ok()?, self.run(&programs[1], &input).ok()?);
            let is_comparable = before.events == after.events && !before.events.has_guessed;
            let found = first_difference(&before, &after).filter(|_| is_comparable)?;
            Some(format!("{found} in {}{}", self.name, describe(&input, &pointers)))
        })
    }
}

fn describe(input: &Input, pointers: &[bool]) -> String {
    let numbers = input.arguments.iter().enumerate().filter(|(index, _)| !pointers[*index]);
    let memory = match input.memory {
        _ if pointers.iter().filter(|it| **it).count() < 2 => None,
        Some(word) => Some(format!("memory filled with {word:#018x}")),
        None => Some("each word of memory holding its address".to_owned()),
    };
    let parts = numbers.map(|(index, value)| format!("arg{index} = {value:#x}")).chain(memory).join(", ");
    if parts.is_empty() { parts } else { format!(", for {parts}") }
}

fn differs(before: Word, after: Word) -> bool {
    (before.bits ^ after.bits) & !(before.unknown() | after.unknown()) != 0
}

/// Describes the first result or stored word that differs. Variables are left out, since the two sides may place them
/// differently.
fn first_difference(before: &Run, after: &Run) -> Option<String> {
    let results = before.result.chunks(8).map(Word::from_bytes).zip(after.result.chunks(8).map(Word::from_bytes));
    let returned = results.map(|(old, new)| ("the result".to_owned(), old, new));
    let written = before.memory.written().chain(after.memory.written()).map(|address| address & !3).sorted().dedup();
    let stored = written.filter_map(|address| {
        before.memory.object(address).filter(|object| matches!(object.fill, Fill::Input))?;
        let offset = address - Space::of(address).window();
        let position = (offset / REGION).checked_sub(1)? as usize;
        let place = format!("[arg{position}{:+}]", offset.wrapping_sub(pointer(position)).cast_signed());
        Some((place, before.memory.load(address, 4).ok()?, after.memory.load(address, 4).ok()?))
    });
    let (place, old, new) = returned.chain(stored).find(|(_, old, new)| differs(*old, *new))?;
    Some(format!("{place} is {:#x} → {:#x}", old.bits, new.bits))
}

/// Runs two texts of PTX in normal form, and describes the first function whose results differ.
pub fn difference(before: &str, after: &str) -> Option<Note> {
    let programs = [before, after].map(|text| PtxProgram::load(&ptx::assemblable(text, ""), |_| None));
    let listing = Listing::parse(before);
    let found = listing.functions().find_map(|function| {
        let [old, new] = [programs[0].signature(function.name)?, programs[1].signature(function.name)?];
        let is_alike =
            old.parameters == new.parameters && old.result == new.result && function.header.contains(&".visible");
        is_alike.then(|| Function { name: function.name, sizes: &old.parameters }.difference(&programs))?
    });
    found.map(|detail| Note::new("a result changes", detail))
}

#[cfg(test)]
mod tests {
    fn difference(before: &str, after: &str) -> Option<String> {
        let kernel = |middle: &str| {
            format!(
                ".visible .entry k(.param .u64 arg0, .param .u64 arg1, .param .u32 arg2) {{
    ld.param.u64 %rd1, [arg0];\n    ld.param.u64 %rd2, [arg1];\n    ld.param.u32 %r1, [arg2];\n    ld.u32 %r2, [%rd2];
    {middle};\n    st.global.u32 [%rd1+4], %r3;\n    ret;\n}}\n"
            )
        };
        super::difference(&kernel(before), &kernel(after)).map(|note| note.detail)
    }

    #[test]
    fn another_result_comes_with_its_input() {
        let found = difference("min.s32 %r3, %r1, %r2", "min.u32 %r3, %r1, %r2").unwrap();
        assert!(
            found.starts_with("[arg0+4] is 0x") && found.contains(" in k, for arg2 = 0x") && found.contains("memory"),
            "{found}"
        );
        assert!(difference("ld.u32 %r3, [%rd2+4]", "ld.u32 %r3, [%rd2+12]").unwrap().contains("its address"));
    }

    #[test]
    fn equal_results_and_unspecified_ones_are_no_difference() {
        assert_eq!(difference("mul.lo.s32 %r3, %r1, 2", "shl.b32 %r3, %r1, 1"), None);
        assert_eq!(difference("sqrt.rn.f32 %r3, %r1", "sqrt.approx.f32 %r3, %r1"), None);
        assert_eq!(difference("redux.sync.add.s32 %r3, %r1, -1", "shfl.sync.bfly.b32 %r3, %r1, 1, 31, -1"), None);
    }
}
