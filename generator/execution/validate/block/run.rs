//! Runs a kernel as one block on one input: first its IR, which settles the input, and then its PTX.

use super::guest::{IDLE, IrThreads, Programs, Sharing};
use crate::execution::eval::{AccessLog, Stop, Thread};
use crate::execution::machine::{self, Meeting, Memory, Outcome, Settings};
use crate::execution::validate::events::UntypedReads;
use crate::execution::validate::input::Input;
use crate::execution::validate::prologue;
use crate::execution::validate::run::{Entry, Expected};
use crate::execution::validate::variables::Layout;
use crate::languages::ir::Op;
use itertools::Itertools;

/// The PTX may take this many steps for each of the IR's, beyond a first few for each thread.
const PTX_STEPS_PER_STEP: u64 = 16;
const PTX_STEPS_PER_THREAD: u64 = 2_000;

/// A kernel with the shape of its block.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub entry: &'a Entry<'a>,
    pub shape: [u32; 3],
}

pub struct IrRun {
    /// Its `end` is an error unless the block finished with no race, no fault and no guess.
    pub expected: Expected,
    pub meetings: Vec<Meeting>,
    pub sharing: Sharing,
}

pub struct PtxRun {
    pub outcome: Outcome,
    pub meetings: Vec<Meeting>,
    pub memory: Memory,
}

impl Block<'_> {
    pub fn size(self) -> usize {
        self.shape.iter().product::<u32>() as usize
    }

    /// `seed` picks the schedule. All threads together may take `limit` steps.
    pub fn run_ir(self, input: &Input, layout: &Layout, seed: u64, limit: u64, is_logged: bool) -> IrRun {
        let (entry, untyped, programs) = (self.entry, UntypedReads::default(), Programs::new());
        let mut memory = Entry::memory(&layout.objects, input, limit, Some(untyped.clone()));
        let mut guest = IrThreads {
            program: entry.pair.reference,
            placement: &layout.placement,
            programs: &programs,
            recorder: entry.recorder(input, untyped.clone()),
            threads: Vec::new(),
            steps: limit,
            log: is_logged.then(AccessLog::default),
            sharing: Sharing::default(),
        };
        let started = (0..self.size()).try_for_each(|index| {
            let mut thread = Thread::new(guest.program, guest.placement, &mut memory, &mut guest.recorder, guest.steps);
            let arguments = entry.make_up_arguments(&mut thread)?;
            guest.threads.push(Some(thread.start(entry.index, arguments, (index, self.size()))?));
            guest.steps = thread.steps;
            Ok(())
        });
        let (mut meetings, mut launch_steps) = (Vec::new(), 0);
        let end = started.and_then(|()| {
            let settings = Settings { seed, steps: limit * PTX_STEPS_PER_STEP, ..Settings::default() };
            let outcome;
            (outcome, meetings) =
                programs.first.launch_block(IDLE, self.shape, &[], &mut memory, &settings, Some(&mut guest));
            launch_steps = outcome.steps;
            match outcome.end {
                Ok(finished) if outcome.reports.is_empty() && !guest.recorder.trace.has_guessed => {
                    guest.sharing.is_contended |= finished.was_contended;
                    Ok(Vec::new())
                }
                Err(machine::Stop::OverBudget) => Err(Stop::OverBudget),
                _ => Err(Stop::Undefined("a block that races, faults or cannot be followed")),
            }
        });
        let IrThreads { recorder, steps, log, sharing, .. } = guest;
        let (steps, is_cut_short) = (limit - steps, end == Err(Stop::OverBudget));
        let (trace, untyped, cost) = (recorder.trace, Vec::from_iter(untyped.take()), steps + launch_steps);
        let expected = Expected { end, stopped_at: None, memory, trace, untyped, steps, cost, is_cut_short, log };
        IrRun { expected, meetings, sharing }
    }

    /// Whether PTX for a target below sm_70 runs in lockstep, which shows an `unreachable` that falls through. The IR does
    /// not say where a warp reconverges, so nothing else is blamed on the compiler, and nor is IR whose lanes meet from
    /// several places.
    fn needs_lockstep(self, ir: &IrRun) -> bool {
        let functions = ir.expected.trace.blocks.iter().map(|(function, _)| *function).unique();
        let mut blocks = functions.flat_map(|it| self.entry.pair.reference.body(it)).flat_map(|body| &body.blocks);
        blocks.any(|block| block.terminator().op == Op::Unreachable) && !ir.meetings.iter().any(Meeting::is_split)
    }

    pub fn run_ptx(self, input: &Input, ir: &IrRun, seed: u64) -> PtxRun {
        let (entry, pair, expected) = (self.entry, self.entry.pair, &ir.expected);
        let steps = expected.cost * PTX_STEPS_PER_STEP
            + self.size() as u64 * PTX_STEPS_PER_THREAD
            + prologue::most_steps(pair.variables);
        let (mut memory, arguments) = entry.ptx_input(&pair.variables.compiled_objects, input, expected, steps);
        let settings = Settings { seed, steps, lockstep: self.needs_lockstep(ir), ..Settings::default() };
        let (outcome, meetings) =
            pair.compiled.launch_block(entry.name, self.shape, &arguments, &mut memory, &settings, None);
        PtxRun { outcome, meetings, memory }
    }
}
