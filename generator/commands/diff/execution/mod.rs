//! Runs both sides of a change on the PTX machine, and looks for an input on which they differ in bits that the ISA
//! fixes.
//!
//! A function first runs as one thread, and two such runs are compared only if they do the same with the rest of the
//! GPU. [`threads`] then runs it among others.

mod threads;

use crate::execution::machine::{Byte, Fill, Memory, Object, PtxProgram, Space, Stop, Word, mask};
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
    fn pointees(&self) -> [Object; 3] {
        [Space::Global, Space::Shared, Space::Const].map(|space| {
            let (start, size) = (space.window() + REGION, REGION * self.sizes.len() as u64);
            Object { start, size, fill: Fill::Input, is_read_only: false }
        })
    }

    fn run(&self, program: &PtxProgram, input: &Input) -> Result<Run, Stop> {
        let word = input.memory;
        let contents = move |address: u64| word.unwrap_or(address & mask(32) | (address + 4) << 32);
        let variables = program.variables().iter().map(|variable| variable.object.clone()).filter(|it| it.size > 0);
        let mut recording = Recording::new(variables.chain(self.pointees()).collect(), contents, special_register);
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

    fn difference(&self, programs: &[PtxProgram; 2], pointers: &[bool]) -> Option<String> {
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
            Some(format!("{found} in {}{}", self.name, describe(&input, pointers)))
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

/// Names an address after the parameter that points near it. Returns `None` for one in a variable.
fn place(memory: &Memory, address: u64) -> Option<String> {
    memory.object(address).filter(|object| matches!(object.fill, Fill::Input))?;
    let offset = address - Space::of(address).window();
    let position = (offset / REGION).checked_sub(1)? as usize;
    Some(format!("[arg{position}{:+}]", offset.wrapping_sub(pointer(position)).cast_signed()))
}

/// Describes the first result or stored word that differs. Variables are left out, since the two sides may place them
/// differently.
fn first_difference(before: &Run, after: &Run) -> Option<String> {
    let results = before.result.chunks(8).map(Word::from_bytes).zip(after.result.chunks(8).map(Word::from_bytes));
    let returned = results.map(|(old, new)| ("the result".to_owned(), old, new));
    let stored = before
        .recording
        .written_words(&after.recording, 4)
        .filter_map(|(address, old, new)| Some((place(&before.recording.memory, address)?, old, new)));
    let (place, old, new) = returned.chain(stored).find(|(_, old, new)| differs(*old, *new))?;
    Some(format!("{place} is {:#x} → {:#x}", old.bits, new.bits))
}

/// Whether the texts differ in anything but other kernels than this function.
fn may_affect(name: &str, before: &str, after: &str) -> bool {
    let [old, new] = [before, after].map(|text| {
        let is_other_kernel = |item: &&str| {
            item.strip_prefix(".visible .entry ").is_some_and(|rest| rest.split('(').next() != Some(name))
        };
        text.split_inclusive("\n}\n").filter(move |item| !is_other_kernel(item))
    });
    !old.eq(new)
}

/// Runs two texts of PTX in normal form, and describes the first function whose results differ. `is_shim` says that
/// their kernels only wrap a call of a shim.
pub fn difference(before: &str, after: &str, is_shim: bool) -> Option<String> {
    let programs = [before, after].map(|text| PtxProgram::load(&ptx::assemblable(text, ""), |_| None));
    let listing = Listing::parse(before);
    listing.functions().find_map(|listed| {
        let name = listed.name;
        let [old, new] = [programs[0].signature(name)?, programs[1].signature(name)?];
        let is_alike = old.parameters == new.parameters && old.result == new.result;
        if !(is_alike && listed.header.contains(&".visible") && may_affect(name, before, after)) {
            return None;
        }
        let function = Function { name, sizes: &old.parameters };
        let pointers = function.pointers(&programs[0]);
        let subject = threads::Subject {
            function: &function,
            programs: &programs,
            texts: [before, after],
            pointers: &pointers,
            is_called: is_shim || !old.is_kernel,
        };
        function.difference(&programs, &pointers).or_else(|| subject.difference())
    })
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
        super::difference(&kernel(before), &kernel(after), true)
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
    }

    #[test]
    fn another_warp_operation_is_found_among_threads() {
        for (before, after) in [
            ("redux.sync.add.s32 %r3, %r2, %r1", "redux.sync.max.s32 %r3, %r2, %r1"),
            ("redux.sync.min.s32 %r3, %r1, -1", "redux.sync.min.u32 %r3, %r1, -1"),
            ("redux.sync.and.b32 %r3, %r2, %r1", "redux.sync.or.b32 %r3, %r2, %r1"),
            ("shfl.sync.down.b32 %r3, %r2, 1, 31, %r1", "shfl.sync.bfly.b32 %r3, %r2, 1, 31, %r1"),
            ("shfl.sync.idx.b32 %r3, %r1, 3, 31, -1", "shfl.sync.idx.b32 %r3, %r1, 4, 31, -1"),
            ("mov.u32 %r3, %tid.x", "mov.u32 %r3, %tid.y"),
            (
                "setp.ne.b32 %p1, %r1, 0;\n vote.sync.uni.pred %p2, %p1, -1;\n selp.b32 %r3, 1, 0, %p2",
                "setp.ne.b32 %p1, %r1, 0;\n vote.sync.all.pred %p2, %p1, -1;\n selp.b32 %r3, 1, 0, %p2",
            ),
            (
                "setp.ne.b32 %p1, %r1, 0;\n vote.sync.any.pred %p2, %p1, -1;\n selp.b32 %r3, 1, 0, %p2",
                "setp.ne.b32 %p1, %r1, 0;\n vote.sync.all.pred %p2, %p1, -1;\n selp.b32 %r3, 1, 0, %p2",
            ),
        ] {
            let found = difference(before, after).unwrap_or_else(|| panic!("{after} passes for {before}"));
            assert!(found.contains(" threads"), "{found}");
        }
    }

    #[test]
    fn warp_operations_that_agree_are_no_difference() {
        let shuffle = |mode: &str| format!("shfl.sync.{mode}, 31, %r1");
        let by_index = format!("mov.u32 %r4, %laneid;\n xor.b32 %r5, %r4, 1;\n {}", shuffle("idx.b32 %r3, %r2, %r5"));
        assert_eq!(difference(&shuffle("bfly.b32 %r3, %r2, 1"), &by_index), None);
        assert_eq!(difference("redux.sync.add.s32 %r3, %r2, %r1", "redux.sync.add.u32 %r3, %r2, %r1"), None);
    }

    /// Compares two kernels in which `%r1` is the thread's index, and that store `%r3` in the thread's own word.
    fn in_a_block(before: &str, after: &str) -> Option<String> {
        let kernel = |middle: &str| {
            format!(
                ".shared .align 4 .b8 tile[2048];\n.visible .entry k(.param .u64 arg0) {{
    ld.param.u64 %rd1, [arg0];\n    mov.u32 %r1, %tid.x;\n    mul.wide.u32 %rd2, %r1, 4;\n    mov.u64 %rd3, tile;
    add.s64 %rd4, %rd3, %rd2;\n    xor.b64 %rd5, %rd4, 64;\n    {middle};\n    add.s64 %rd6, %rd1, %rd2;
    st.global.u32 [%rd6], %r3;\n    ret;\n}}\n"
            )
        };
        super::difference(&kernel(before), &kernel(after), false)
    }

    #[test]
    fn a_moved_barrier_shows_only_if_it_lets_threads_race() {
        let (store, load, barrier) = ("st.shared.u32 [%rd4], %r1", "ld.shared.u32 %r3, [%rd5]", "bar.sync 0");
        let ordered = [store, barrier, load].join(";\n");
        let found = in_a_block(&ordered, &[barrier, store, load].join(";\n")).unwrap();
        assert!(found.contains("the later side has a data race"), "{found}");
        assert!(in_a_block(&[store, load].join(";\n"), &ordered).unwrap().contains("the earlier side has a data race"));
        assert_eq!(in_a_block(&ordered, &[barrier, store, barrier, load, barrier].join(";\n")), None);
        let skipped = [store, "setp.lt.u32 %p1, %r1, 32", "@%p1 bar.sync 1", "@!%p1 bar.sync 2", load].join(";\n");
        assert!(in_a_block(&ordered, &skipped).unwrap().contains("the later side fails"));
    }

    #[test]
    fn a_result_that_rests_on_the_schedule_is_no_difference() {
        let ticket = "atom.global.add.u32 %r3, [%rd1+4096], 1";
        let delay = "setp.lt.u32 %p1, %r1, 32;\n@%p1 ld.global.u32 %r4, [%rd1+8192];\n".repeat(20);
        assert_eq!(in_a_block(ticket, &format!("{delay}{ticket}")), None);
    }
}
