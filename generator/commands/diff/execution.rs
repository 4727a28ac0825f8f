//! Runs both sides of a change on the PTX machine, as one thread, and looks for an input on which they differ.
//!
//! Two runs are compared only if they do the same with the rest of the GPU, and only in bits that the ISA fixes.

use super::Note;
use crate::execution::machine::{Byte, Fill, Object, PtxProgram, Space, Stop, Word, mask};
use crate::execution::recording::Recording;
use crate::execution::validate::untyped_word;
use crate::languages::ptx::{self, Listing};
use itertools::Itertools;

const RUNS: u64 = 48;
const MOST_STEPS: u64 = 20_000;

/// Each pointer leads to the middle of a region of this size, in global, shared and constant memory alike.
const REGION: u64 = 1 << 16;

#[derive(Clone)]
struct Input {
    arguments: Vec<u64>,
    /// What every eight bytes of memory hold. With `None`, every four hold their address.
    memory: Option<u64>,
}

/// The special registers of the only thread of the only block: every count is 1, and every index is 0.
fn special_register(name: &str) -> Option<u64> {
    Some(name.trim_start_matches("cluster_").starts_with('n').into())
}

fn pointer(position: usize) -> u64 {
    REGION * (position as u64 + 1) + REGION / 2
}

struct Function<'a> {
    name: &'a str,
    /// The size of each parameter, in bytes.
    sizes: &'a [usize],
}

struct Run {
    result: Vec<Byte>,
    recording: Recording,
}

impl Function<'_> {
    fn run(&self, program: &PtxProgram, input: &Input) -> Result<Run, Stop> {
        let word = input.memory;
        let contents = move |address: u64| word.unwrap_or(address & mask(32) | (address + 4) << 32);
        let variables = program.variables().iter().map(|variable| variable.object.clone()).filter(|it| it.size > 0);
        let pointees = [Space::Global, Space::Shared, Space::Const].map(|space| {
            let (start, size) = (space.window() + REGION, REGION * self.sizes.len() as u64);
            Object { start, size, fill: Fill::Input, is_read_only: false }
        });
        let mut recording = Recording::new(variables.chain(pointees).collect(), contents, special_register);
        let result = recording.call(program, self.name, input.arguments.iter().copied(), MOST_STEPS)?;
        Ok(Run { result, recording })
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
                false => untyped_word(round, 8 * index as u64) & mask(8 * self.sizes[index].clamp(1, 8) as u32),
            };
            let memory = (round % 2 == 0).then(|| untyped_word(round, REGION));
            let input = Input { arguments: (0..pointers.len()).map(argument).collect(), memory };
            let (before, after) = (self.run(&programs[0], &input).ok()?, self.run(&programs[1], &input).ok()?);
            let (old, new) = (&before.recording.trace, &after.recording.trace);
            if old.events != new.events || old.has_guessed || new.has_guessed {
                return None;
            }
            let found = first_difference(&before, &after)?;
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
    let stored = before.recording.written_words(&after.recording, 4).filter_map(|(address, old, new)| {
        before.recording.memory.object(address).filter(|object| matches!(object.fill, Fill::Input))?;
        let offset = address - Space::of(address).window();
        let position = (offset / REGION).checked_sub(1)? as usize;
        let place = format!("[arg{position}{:+}]", offset.wrapping_sub(pointer(position)).cast_signed());
        Some((place, old, new))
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
