//! Runs both sides of a change as a warp or as a few blocks, which shows what shuffles, reductions and barriers do.
//!
//! PTX does not say which argument is a mask of lanes or a size. So the search starts from an input on which the code
//! runs, and changes one argument at a time. A difference counts only if the schedule does not explain it.

use super::{Function, differs, place, pointer};
use crate::base::text;
use crate::execution::machine::{
    Byte, Driver, Fill, Geometry, Memory, Object, PtxProgram, Report, ReportKind, Settings, Space, Stop, Word, mask,
    mix, shared_offset,
};
use crate::execution::recording::MOST_BYTES;
use itertools::{Itertools, iproduct};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::rc::Rc;

const ROUNDS: u64 = 40;
/// A difference is reported only if it shows under this many thread schedules.
const SCHEDULES: u64 = 6;
/// The instructions that all threads may execute in one run, and in the whole search.
const MOST_STEPS: u64 = 400_000;
const SEARCH_STEPS: u64 = 4_000_000;

const DYNAMIC_SHARED_BYTES: u32 = 48 << 10;
/// The distance between the threads' own pointers, which leaves room for the largest result of a warp's operation.
const STRIDE: u64 = 256;

/// Code without any of these does among other threads what it does alone.
const COOPERATION: [&str; 9] = [".sync", "bar", "shfl", "vote", "activemask", "elect", "tid.", "ctaid.", "%lane"];

/// A full mask, counts of threads, small sizes, and a float.
const NUMBERS: [u64; 10] = [u32::MAX as u64, 64, 32, 0, 1, 2, 5, 16, 300, 1.5f32.to_bits() as u64];

/// The values that all threads pass alike to a call: false, true, distances between lanes, and a width.
const SMALL: [u64; 5] = [0, 1, 16, 5, 2];

pub struct Subject<'a> {
    pub function: &'a Function<'a>,
    pub programs: &'a [PtxProgram; 2],
    pub texts: [&'a str; 2],
    pub pointers: &'a [bool],
    /// Whether the code stands for a call, whose arguments may differ from thread to thread as a kernel's cannot.
    pub is_called: bool,
}

/// A sequence of values, for the threads or for the words of memory.
#[derive(Clone, Copy)]
enum Values {
    Same(u64),
    /// Each value is this step above the one before it.
    Rising {
        first: u64,
        step: u64,
    },
    /// The values run through all remainders of an odd modulus out of order, and are then moved by `offset`.
    Scattered {
        modulus: u64,
        offset: i64,
    },
    /// The same remainders, as floats of 32 bits.
    Floats {
        modulus: u64,
    },
}

impl Values {
    const VARYING: [Self; 6] = [
        Self::Scattered { modulus: 61, offset: 1 },
        Self::Floats { modulus: 13 },
        Self::Scattered { modulus: 3, offset: 0 },
        Self::Scattered { modulus: 61, offset: -30 },
        Self::Rising { first: 0, step: 1 },
        Self::Rising { first: 0x0123_4567_89ab_cdef, step: 0x9e37_79b9_7f4a_7c15 },
    ];

    fn at(self, index: u64) -> u64 {
        match self {
            Self::Same(value) => value,
            Self::Rising { first, step } => first.wrapping_add(step.wrapping_mul(index)),
            Self::Scattered { modulus, offset } => (7 * index % modulus).wrapping_add_signed(offset),
            Self::Floats { modulus } => ((7 * index % modulus) as f32).to_bits().into(),
        }
    }

    /// A formula in `index` for the values, which have this many bytes.
    fn formula(self, index: &str, size: usize) -> String {
        let bits = mask(8 * size.clamp(1, 8) as u32);
        match self {
            Self::Same(value) => format!("{:#x}", value & bits),
            Self::Rising { first: 0, step: 1 } => index.to_owned(),
            Self::Rising { first, step } => format!("{:#x} + {:#x} * {index}", first & bits, step & bits),
            Self::Scattered { modulus, offset: 0 } => format!("7 * {index} % {modulus}"),
            Self::Scattered { modulus, offset } => {
                format!("7 * {index} % {modulus} {} {}", if offset < 0 { '-' } else { '+' }, offset.abs())
            }
            Self::Floats { modulus } => format!("float(7 * {index} % {modulus})"),
        }
    }
}

#[derive(Clone)]
struct Input {
    geometry: Geometry,
    arguments: Vec<Values>,
    /// What each word of four bytes holds, by its distance from its pointer.
    memory: Values,
}

struct Run {
    end: Result<(), Stop>,
    reports: Vec<Report>,
    memory: Memory,
}

impl Run {
    fn report(&self, kind: ReportKind) -> Option<&Report> {
        self.reports.iter().find(|report| report.kind == kind)
    }

    /// The word at an address, unless the run did not end or the word is a variable's address, which may have moved.
    fn word(&self, address: u64) -> Option<Word> {
        let word = self.end.as_ref().ok().and_then(|()| self.memory.load(address, 4).ok())?;
        let is_variable = |it: &Object| !matches!(it.fill, Fill::Input);
        let leads_to_variable = |space: &Space| self.memory.object(space.window() + word.bits).is_some_and(is_variable);
        (![Space::Shared, Space::Const].iter().any(leads_to_variable)).then_some(word)
    }

    /// Why a GPU would stop the launch, if it is sure to.
    fn failure(&self) -> Option<&str> {
        let is_sure = matches!(self.end, Err(Stop::Fault(_) | Stop::Trap));
        let report = self.reports.last().filter(|report| is_sure && report.kind != ReportKind::UninitialisedRead)?;
        report.message.lines().next()
    }
}

const SIDES: [&str; 2] = ["the earlier side", "the later side"];

impl Subject<'_> {
    fn mentions(&self, word: &str) -> bool {
        self.texts.iter().any(|text| text.contains(word))
    }

    /// The shape of a round's launch: the one that the kernel requires, or one of a few that are usual.
    fn geometry(&self, round: u64) -> Geometry {
        let interface = self.programs[0].interface(self.function.name);
        let (block, largest, cluster) =
            interface.map_or((None, None, None), |it| (it.block, it.largest_block, it.cluster));
        let usual: &[[u32; 3]] = match self.is_called {
            true if self.mentions("bar") => &[[64, 1, 1]],
            true => &[[32, 1, 1]],
            false if self.mentions("tid.y") => &[[8, 8, 1], [16, 16, 1], [32, 2, 1]],
            false => &[[64, 1, 1], [128, 1, 1], [32, 1, 1], [64, 1, 1], [256, 1, 1]],
        };
        let wanted = usual[round as usize % usual.len()];
        let volume = |shape: &[u32; 3]| shape.iter().map(|size| u64::from(*size)).product::<u64>();
        let threads = block.or(largest.filter(|largest| volume(largest) < volume(&wanted))).unwrap_or(wanted);
        let blocks = cluster.unwrap_or([1 + u32::from(!self.is_called && self.mentions("%ctaid")), 1, 1]);
        Geometry { threads, blocks, cluster, dynamic_shared: DYNAMIC_SHARED_BYTES }
    }

    /// An input to start from, in which all numbers are equal.
    fn plain(&self, round: u64) -> Vec<Values> {
        let number = NUMBERS[(round as usize + usize::from(!self.is_called)) % NUMBERS.len()];
        let argument = |(position, size): (usize, &usize)| {
            // One thread alone may not reach the use of a pointer.
            match self.pointers[position] || *size == 8 && round.is_multiple_of(2) {
                true if self.is_called => Values::Rising { first: pointer(position), step: STRIDE },
                true => Values::Same(pointer(position)),
                false => Values::Same(number),
            }
        };
        self.function.sizes.iter().enumerate().map(argument).collect()
    }

    /// Changes one of the arguments that are not known to be pointers.
    fn changed(&self, mut arguments: Vec<Values>, round: u64) -> Vec<Values> {
        let numbers = self.pointers.iter().positions(|is_pointer| !is_pointer).collect_vec();
        if let Some(turn) = (round as usize).checked_div(numbers.len()) {
            let position = numbers[round as usize % numbers.len()];
            arguments[position] = match turn % 3 {
                0 | 1 if self.is_called => Values::VARYING[(turn - turn / 3) % Values::VARYING.len()],
                _ if self.is_called => Values::Same(SMALL[turn / 3 % SMALL.len()]),
                2 if self.function.sizes[position] == 8 => Values::Same(pointer(position)),
                _ => Values::Same(NUMBERS[mix(round, 0) as usize % NUMBERS.len()]),
            };
        }
        arguments
    }

    fn memory(&self, program: &PtxProgram, input: &Input) -> Memory {
        let variables = program.variables().iter().filter_map(|variable| {
            let size = match (variable.object.size, Space::of(variable.object.start)) {
                (0, Space::Shared) => DYNAMIC_SHARED_BYTES.into(),
                (0, _) => return None,
                // LLVM widens a load up to the variable's alignment.
                (size, _) => size.next_multiple_of(variable.align.clamp(4, 16)),
            };
            Some(Object { size, ..variable.object.clone() })
        });
        let variables = variables.unique_by(|object| object.start).collect_vec();
        let shared = variables.iter().filter(|object| Space::of(object.start) == Space::Shared);
        let copies = iproduct!(shared, 1..input.geometry.block_count())
            .map(|(object, block)| Object { start: object.start + shared_offset(block), ..object.clone() });
        let objects = copies.chain(variables.iter().cloned()).chain(self.function.pointees()).collect();
        let values = input.memory;
        let word =
            move |address: u64| values.at((address & mask(32)).wrapping_sub(pointer(0)) / 4 % (1 << 32)) & mask(32);
        Memory::new(Rc::new(objects), MOST_BYTES, Rc::new(move |address| word(address) | word(address + 4) << 32))
    }

    fn run(&self, side: usize, input: &Input, seed: u64, sanitizes: bool, spent: &Cell<u64>) -> Run {
        let (program, geometry) = (&self.programs[side], &input.geometry);
        let of_thread = |thread: usize| {
            let bytes = |(size, values): (&usize, &Values)| {
                values.at(thread as u64).to_le_bytes().into_iter().cycle().take(*size).map(Byte::exact).collect()
            };
            self.function.sizes.iter().zip(&input.arguments).map(bytes).collect()
        };
        let arguments = (0..if self.is_called { geometry.block_size() } else { 1 }).map(of_thread).collect_vec();
        let buffers = (0..self.pointers.len()).map(|position| (format!("arg{position}"), pointer(position))).collect();
        let settings = Settings { seed, sanitizes, lockstep: false, steps: MOST_STEPS, buffers };
        let mut memory = self.memory(program, input);
        let observed =
            program.launch_blocks(self.function.name, geometry, &arguments, &mut memory, &settings, Driver::Machine);
        spent.set(spent.get() + observed.outcome.steps);
        // Which lanes are converged is ptxas's choice.
        let is_open = observed.meetings.iter().any(|meeting| meeting.is_of_converged && meeting.mask() != u32::MAX);
        let end = if is_open { Err(Stop::Halted) } else { observed.outcome.end.map(drop) };
        Run { end, reports: observed.outcome.reports, memory }
    }

    /// Describes a difference between the two sides, with its input.
    pub fn difference(&self) -> Option<String> {
        let geometry = self.geometry(0);
        let is_launchable = geometry.threads.iter().chain(&geometry.blocks).all(|size| (1..=1024).contains(size))
            && geometry.block_size() * geometry.block_count() <= 1 << 14;
        if !is_launchable || !COOPERATION.iter().any(|word| self.mentions(word)) {
            return None;
        }
        let (spent, mut working) = (Cell::new(0), None::<Vec<Values>>);
        for round in (0..ROUNDS).take_while(|_| spent.get() < SEARCH_STEPS) {
            let arguments = match &working {
                Some(arguments) => self.changed(arguments.clone(), round - 1),
                None if round < NUMBERS.len() as u64 => self.plain(round),
                None => (0..self.pointers.len() as u64)
                    .fold(self.plain(round), |it, turn| self.changed(it, 7 * round + turn)),
            };
            let memory = Values::VARYING[round as usize % Values::VARYING.len()];
            let input = Input { geometry: self.geometry(round), arguments, memory };
            let runs = [0, 1].map(|side| self.run(side, &input, round, false, &spent));
            if working.is_none() && runs.iter().any(|run| matches!(run.end, Err(Stop::Unsupported(_)))) {
                return None;
            }
            let found = match (&runs[0].end, &runs[1].end) {
                (Ok(()), Ok(())) => {
                    working = Some(input.arguments.clone());
                    self.other_word(&input, round, &runs, &spent)
                }
                // A shim may fail on arguments that its documentation rules out, in one lowering and not in another.
                (Ok(()), Err(Stop::Fault(_) | Stop::Trap)) if !self.is_called => {
                    self.new_failure(&input, round, &spent)
                }
                _ => None,
            };
            if let Some((what, why)) = found {
                return Some(format!("{what} in {}, for {}{why}", self.function.name, self.describe(&input)));
            }
        }
        None
    }

    /// Runs one side with the sanitizer, under the schedule of a round and then under others.
    fn reruns(&self, side: usize, input: &Input, round: u64, spent: &Cell<u64>) -> impl Iterator<Item = Run> {
        (0..SCHEDULES).map(move |turn| self.run(side, input, round + turn * ROUNDS, true, spent))
    }

    /// Finds a stored word that has one value on one side under every schedule. On the other side it must always have
    /// another, or have another through a race that only that side has. Returns the word, and the race if any.
    fn other_word(&self, input: &Input, round: u64, runs: &[Run; 2], spent: &Cell<u64>) -> Option<(String, String)> {
        let written = runs.iter().flat_map(|run| run.memory.written()).map(|address| address & !3);
        let is_suspect = |address: &u64| {
            let words = runs[0].word(*address).zip(runs[1].word(*address));
            words.is_some_and(|(old, new)| differs(old, new) || old.undefined != new.undefined)
        };
        let suspects = BTreeSet::from_iter(written).into_iter().filter(is_suspect);
        let suspects = suspects.filter_map(|address| Some((address, place(&runs[0].memory, address)?))).collect_vec();
        suspects.first()?;
        let reruns = [0, 1].map(|side| self.reruns(side, input, round, spent).collect_vec());
        let races = reruns.each_ref().map(|runs| runs.iter().find_map(|run| run.report(ReportKind::DataRace)));
        suspects.into_iter().find_map(|(address, place)| {
            let words = [runs[0].word(address)?, runs[1].word(address)?];
            let is_steady = |side: usize| reruns[side].iter().all(|run| run.word(address) == Some(words[side]));
            let races_alone =
                |side: usize| races[1 - side].is_none() && is_steady(1 - side) && words[1 - side].is_exact();
            let race = (0..2).filter(|side| races_alone(*side)).find_map(|side| Some((SIDES[side], races[side]?)));
            let why = match race {
                Some((side, race)) => {
                    format!("; {side} has a data race at {}", race.address.as_deref().unwrap_or(&place))
                }
                None if is_steady(0) && is_steady(1) && differs(words[0], words[1]) => String::new(),
                None => return None,
            };
            let [old, new] =
                words.map(|it| if it.undefined == 0 { format!("{:#x}", it.bits) } else { "undefined".into() });
            Some((format!("{place} is {old} → {new}"), why))
        })
    }

    /// Confirms that the earlier side is sound under every schedule, and says how the later side fails.
    fn new_failure(&self, input: &Input, round: u64, spent: &Cell<u64>) -> Option<(String, String)> {
        let run = self.run(1, input, round, true, spent);
        let why = run.failure().or_else(|| run.report(ReportKind::DataRace)?.message.lines().next())?;
        let is_sound = self.reruns(0, input, round, spent).all(|run| run.end.is_ok() && run.reports.is_empty());
        is_sound.then(|| (format!("{} fails", SIDES[1]), format!("; {}", why.trim_end_matches(':'))))
    }

    fn describe(&self, input: &Input) -> String {
        let Geometry { threads, .. } = input.geometry;
        let shape = threads.iter().enumerate().filter(|(axis, size)| *axis == 0 || **size > 1).map(|(_, size)| size);
        let launch = format!("{} of {} threads", text::count(input.geometry.block_count(), "block"), shape.format("×"));
        let argument = |(position, values): (usize, &Values)| match *values {
            Values::Rising { step: STRIDE, .. } => Some(format!("arg{position} {STRIDE} bytes further in each thread")),
            Values::Same(value) if value == pointer(position) => None,
            _ => Some(format!("arg{position} = {}", values.formula("thread", self.function.sizes[position]))),
        };
        let reads = ["ld.global", "ld.shared", "ldmatrix", "ld.b", "ld.u", "ld.f", "atom", " red."]
            .iter()
            .any(|it| self.mentions(it));
        let memory = reads.then(|| format!("word i from arg0 = {}", input.memory.formula("i", 4)));
        [launch].into_iter().chain(input.arguments.iter().enumerate().filter_map(argument)).chain(memory).join(", ")
    }
}
