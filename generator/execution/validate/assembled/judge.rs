//! Judges the machine code on one input of one thread.

use super::placement::BlockOffsets;
use super::{AssembledKernel, Side};
use crate::execution::eval::space_of;
use crate::execution::machine::{Byte, Memory, PtxProgram, Space, Stop, shared_offset};
use crate::execution::validate::comparison::{Difference, OPEN_PATH, Verdict, byte_at, differs};
use crate::execution::validate::events::Draw;
use crate::execution::validate::geometry::Geometry;
use crate::execution::validate::input::Input;
use crate::execution::validate::run::{Actual, Entry, Expected};
use itertools::Itertools;

/// The machine code may take this many steps for each of the PTX's first few, since one division is a long subroutine.
/// If the PTX takes no more than those, machine code that uses up its steps counts as endless.
const STEPS_PER_EARLY_STEP: u64 = 1_000;
const EARLY_STEPS: u64 = 2_000;
const STEPS_PER_STEP: u64 = 64;
const LEAST_STEPS: u64 = 100_000;

/// About this many steps restate one instruction of machine code.
const STEPS_PER_INSTRUCTION: u64 = 4;

const DEPENDS_ON_ADDRESSES: &str = "its path depends on where ptxas puts a variable or a function";

/// All that one thread starts with.
pub struct Start<'p> {
    pub program: &'p PtxProgram,
    pub memory: Memory,
    pub arguments: Vec<Vec<Byte>>,
    blocks: Vec<BlockOffsets>,
}

/// The range of bytes around an address. Two different pointers can agree in some of their bytes, so the neighbours are
/// needed to tell whether a byte depends on a pointer's value.
fn around(address: u64) -> std::ops::Range<u64> {
    address.saturating_sub(7)..address + 8
}

fn has_same_end(ptx: &Actual, other: &Actual) -> bool {
    let end = |run: &Actual| run.end.as_ref().err().filter(|stop| **stop != Stop::Exit).cloned();
    end(ptx) == end(other) && ptx.stray.is_some() == other.stray.is_some()
}

/// Whether the value is a made-up pointer to shared, constant or local memory. Real addresses in those spaces are far
/// smaller than made-up ones.
fn is_windowed_pointer(draw: &Draw) -> bool {
    space_of(&draw.ty).is_ok_and(|space| space.is_some_and(|space| space != Space::Global))
}

impl AssembledKernel<'_> {
    pub fn start<'p>(
        &'p self,
        entry: &'p Entry,
        side: Side,
        input: &Input,
        expected: &Expected,
        limit: u64,
    ) -> Start<'p> {
        let (home, arguments) = entry.ptx_input(entry.objects_of_one_thread(), input, expected, limit);
        let Some((program, objects)) = self.load(entry.pair, side) else {
            return Start { program: entry.pair.compiled, memory: home, arguments, blocks: Vec::new() };
        };
        // Machine code adds its block's rank in the cluster to a shared address, and PTX that runs alone does not.
        let rank = Geometry { input, bounds: entry.bounds }.register("cluster_ctarank");
        let blocks = [0, rank as usize].into_iter().dedup().map(|rank| (0, shared_offset(rank))).collect_vec();
        let (mut memory, _) = entry.ptx_input(objects, input, expected, limit);
        self.pack(&home, expected, &blocks, &mut memory);
        Start { program, memory, arguments, blocks }
    }

    fn run(&self, entry: &Entry, side: Side, input: &Input, expected: &Expected, limit: u64) -> Actual {
        let Start { program, memory, arguments, blocks } = self.start(entry, side, input, expected, limit);
        let mut replayer = entry.replayer(input, expected);
        replayer.doubts_garbage = side != Side::MachineCode;
        let mut actual = entry.run_alone(program, memory, &arguments, replayer, limit);
        self.unpack(&blocks, &mut actual.memory);
        actual
    }

    /// The addresses at which the machine code leaves another byte than the PTX, where that matters to the IR.
    pub fn wrong_addresses(entry: &Entry, input: &Input, [ir, ptx, code]: [&Memory; 3]) -> Vec<u64> {
        let mut addresses = entry.wrong_addresses(ptx, code);
        addresses.retain(|&address| {
            let (stated, kept) = (byte_at(ir, address), byte_at(ptx, address));
            // Where the IR leaves the rounding open, the PTX's choice binds ptxas. Edge values are left out, since the
            // IR then leaves open far more.
            let open = stated.undefined | if input.has_tame_numbers() { 0 } else { stated.uncertain };
            // Nothing can read shared memory once the kernel has ended, so ptxas may drop a store to it.
            let is_dropped = Space::of(address) == Space::Shared && !code.is_written(address);
            !is_dropped && differs(Byte { undefined: kept.undefined | open, ..kept }, byte_at(code, address))
        });
        addresses
    }

    /// Whether the PTX leaves the same bytes around an address when its variables are at ptxas's addresses.
    pub fn is_independent_of_addresses(ptx: &Memory, relocated: &Memory, address: u64) -> bool {
        let is_set = |near: &u64| *near == address || ptx.is_written(*near) || relocated.is_written(*near);
        around(address).filter(is_set).all(|near| byte_at(ptx, near) == byte_at(relocated, near))
    }

    /// Judges the machine code on an input on which the IR has finished. The PTX may take `limit` steps, and the steps of
    /// all runs are added to `steps`.
    pub fn judge(&self, entry: &Entry, input: &Input, expected: &mut Expected, limit: u64, steps: &mut u64) -> Verdict {
        let discarded = |reason: &str| Verdict::Discarded(reason.to_owned());
        let ptx = self.run(entry, Side::Ptx, input, expected, limit);
        *steps += ptx.steps;
        match &ptx.end {
            Err(Stop::Unsupported(why)) => return discarded(why),
            Err(Stop::OverBudget) => return discarded("the PTX does not finish within the budget"),
            Err(Stop::Fault(_)) => return discarded("the PTX itself faults"),
            _ => {}
        }
        let allowed = LEAST_STEPS + ptx.steps.min(EARLY_STEPS) * STEPS_PER_EARLY_STEP + ptx.steps * STEPS_PER_STEP;
        let code = self.run(entry, Side::MachineCode, input, expected, allowed);
        *steps += code.steps / STEPS_PER_INSTRUCTION;
        if let Some(reason) = code.end.as_ref().err().and_then(|stop| self.excuse(stop)) {
            return Verdict::Discarded(reason);
        } else if code.end == Err(Stop::OverBudget) && (code.steps < allowed || ptx.steps > EARLY_STEPS) {
            return discarded("the machine code does not finish within the budget");
        }
        let mut differences = if code.stray.is_some() && ptx.stray.is_none() {
            vec![Difference::Event(code.events)]
        } else if !has_same_end(&ptx, &code) {
            vec![Difference::End]
        } else if code.events < ptx.events {
            vec![Difference::Event(code.events)]
        } else if matches!(ptx.end, Ok(_) | Err(Stop::Exit)) {
            let addresses = Self::wrong_addresses(entry, input, [&expected.memory, &ptx.memory, &code.memory]);
            addresses.into_iter().map(Difference::Memory).collect()
        } else {
            Vec::new()
        };
        if differences.is_empty() {
            return Verdict::Agree(code.into());
        } else if expected.trace.has_guessed || ptx.has_guessed || code.has_guessed {
            return discarded(OPEN_PATH);
        } else if expected.trace.draws.iter().any(is_windowed_pointer) {
            return discarded(DEPENDS_ON_ADDRESSES);
        }

        let relocated = self.run(entry, Side::RelocatedPtx, input, expected, limit);
        *steps += relocated.steps;
        if !has_same_end(&ptx, &relocated) || (relocated.steps, relocated.events) != (ptx.steps, ptx.events) {
            return discarded(DEPENDS_ON_ADDRESSES);
        }
        differences.retain(|difference| match difference {
            Difference::Memory(address) => Self::is_independent_of_addresses(&ptx.memory, &relocated.memory, *address),
            _ => true,
        });
        if differences.is_empty() {
            return Verdict::Agree(code.into());
        }
        let of_ptx = entry.differences(expected, &ptx);
        if !of_ptx.is_empty() && !matches!(entry.confirm(input, expected, ptx, of_ptx, steps), Verdict::Agree(_)) {
            return discarded("the PTX itself differs from the IR");
        }
        entry.confirm(input, expected, code, differences, steps)
    }
}
