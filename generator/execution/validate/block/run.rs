//! Runs a function as a launch on one input: first its IR, which settles the input, and then its compiled code.

use super::guest::{IDLE, IrThreads, Programs, Sharing};
use super::habits::Habits;
use crate::execution::eval::{AccessLog, Stop, Thread, space_of};
use crate::execution::machine::{
    self, Byte, Driver, Geometry, Meeting, Memory, Object, Objects, Observed, Settings, Space, mix, shared_offset,
};
use crate::execution::validate::events::{Draw, UntypedReads};
use crate::execution::validate::input::{Input, Style};
use crate::execution::validate::run::{Entry, Expected};
use crate::execution::validate::variables::Layout;
use crate::execution::validate::{prologue, regions};
use itertools::{Itertools, iproduct};
use std::rc::Rc;

/// The PTX may take this many steps for each of the IR's, beyond a first few for each thread. Those suffice to see that
/// a loop never ends.
const PTX_STEPS_PER_STEP: u64 = 16;
const PTX_STEPS_PER_THREAD: u64 = 8_000;

/// A function with the shape of its launch.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub entry: &'a Entry<'a>,
    pub habits: Habits,
    pub geometry: Geometry,
    /// A mask of the parameters that differ from thread to thread, which only those of a device function can.
    pub varying: u64,
}

pub struct IrRun {
    /// The results of the IR's run. Their `end` is an error unless the launch finished with no race, no fault and no
    /// branch on uncertain bits.
    pub expected: Expected,
    pub meetings: Vec<Meeting>,
    pub sharing: Sharing,
    /// The arguments of each thread, or one list for them all.
    pub arguments: Vec<Vec<Vec<Byte>>>,
}

pub struct CompiledRun {
    pub observed: Observed,
    pub memory: Memory,
}

impl<'a> Launch<'a> {
    pub fn block_size(self) -> usize {
        self.geometry.threads.iter().product::<u32>() as usize
    }

    pub fn blocks(self) -> usize {
        self.geometry.blocks.iter().product::<u32>() as usize
    }

    /// The objects, with a copy of the shared variables for each further block.
    pub fn objects(self, first: &Rc<Objects>) -> Rc<Objects> {
        if self.blocks() == 1 {
            return first.clone();
        }
        let is_variable =
            |it: &&Object| Space::of(it.start) == Space::Shared && !regions::input(Space::Shared).contains(&it.start);
        let copies = iproduct!(first.iter().filter(is_variable), 1..self.blocks())
            .map(|(object, block)| Object { start: object.start + shared_offset(block), ..object.clone() });
        Rc::new(first.iter().cloned().chain(copies).collect())
    }

    pub fn varying_parameters(self) -> impl Iterator<Item = usize> {
        (0..self.entry.function.parameters.len()).filter(move |index| self.varying >> (index % 64) & 1 == 1)
    }

    /// The input from which one thread draws its arguments.
    fn input_of_thread(self, input: &Input, thread: usize) -> Input {
        self.varying_parameters().map(regions::parameter).fold(input.clone(), |own, key| {
            own.redrawing(key, mix(input.source(key).0.u64(..), thread as u64), Style::Small)
        })
    }

    /// Runs the IR as a launch. `seed` picks the schedule, and all threads together may take `limit` steps.
    pub fn run_ir(self, input: &Input, layout: &Layout, seed: u64, limit: u64, is_logged: bool) -> IrRun {
        let (entry, untyped, programs) = (self.entry, UntypedReads::default(), Programs::new());
        let (program, count) = (entry.pair.reference, self.blocks() * self.block_size());
        let mut memory = Entry::memory(&self.objects(&layout.objects), input, limit, Some(untyped.clone()));
        let moved = (1..self.blocks()).map(|it| layout.placement.for_block(program.module, shared_offset(it)));
        let moved = moved.collect_vec();
        let placements = [&layout.placement].into_iter().chain(&moved).collect_vec();
        let lists = if self.varying == 0 { 1 } else { count };
        let inputs = (0..lists).map(|thread| self.input_of_thread(input, thread)).collect_vec();
        let mut guest = IrThreads {
            program,
            placements: &placements,
            programs: &programs,
            recorder: entry.recorder(input, untyped.clone()),
            threads: Vec::new(),
            steps: limit,
            log: is_logged.then(AccessLog::default),
            sharing: Sharing::default(),
        };
        let mut arguments = Vec::new();
        let started = (0..count).try_for_each(|index| {
            for parameter in self.varying_parameters() {
                memory.forget(regions::parameter(parameter), entry.signature.parameters[parameter] as u64);
            }
            guest.recorder.geometry.input = &inputs[index % lists];
            let placement = placements[index / self.block_size()];
            let mut thread = Thread::new(program, placement, &mut memory, &mut guest.recorder, guest.steps);
            let values = entry.make_up_arguments(&mut thread)?;
            guest.threads.push(Some(thread.start(entry.index, values, (index, count))?));
            guest.steps = thread.steps;
            if index < lists {
                arguments.push((0..entry.function.parameters.len()).map(|it| entry.argument(it, &memory)).collect());
            }
            Ok(())
        });
        guest.recorder.geometry.input = input;
        let (mut meetings, mut launch_steps) = (Vec::new(), 0);
        let end = started.and_then(|()| {
            let settings = Settings { seed, steps: limit * PTX_STEPS_PER_STEP, ..Settings::default() };
            let driver = Driver::Guest(&mut guest);
            let observed = programs.first.launch_blocks(IDLE, &self.geometry, &[], &mut memory, &settings, driver);
            (meetings, launch_steps) = (observed.meetings, observed.outcome.steps);
            // A made-up pointer would lead all blocks to one shared memory.
            let is_shared_pointer = |draw: &Draw| space_of(&draw.ty) == Ok(Some(Space::Shared));
            let trace = &guest.recorder.trace;
            let is_sound = !trace.has_guessed && (self.blocks() == 1 || !trace.draws.iter().any(is_shared_pointer));
            match observed.outcome.end {
                Ok(finished) if observed.outcome.reports.is_empty() && is_sound => {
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
        IrRun { expected, meetings, sharing, arguments }
    }

    /// Whether PTX for a target below sm_70 must run in lockstep, to expose a dead end that falls through. The IR does
    /// not say where a warp reconverges, so lockstep is used for nothing else. Nor is it used if the IR's own lanes
    /// reach one operation from several places.
    fn needs_lockstep(self, ir: &IrRun) -> bool {
        self.habits.has_dead_end && !ir.meetings.iter().any(Meeting::is_split)
    }

    /// The steps that all threads of the PTX may take together.
    pub fn most_steps(self, ir: &IrRun) -> u64 {
        let for_prologue = prologue::most_steps(self.entry.pair.variables);
        let for_block = self.block_size() as u64 * PTX_STEPS_PER_THREAD + for_prologue;
        ir.expected.cost * PTX_STEPS_PER_STEP + self.blocks() as u64 * for_block
    }

    /// Runs the compiled code on the input that the IR's run has settled.
    pub fn run_compiled(self, input: &Input, ir: &IrRun, seed: u64, driver: Driver<'_, 'a>) -> CompiledRun {
        let (entry, pair, expected, steps) = (self.entry, self.entry.pair, &ir.expected, self.most_steps(ir));
        let (mut memory, _) = entry.ptx_input(&self.objects(&pair.variables.compiled_objects), input, expected, steps);
        let lockstep = matches!(driver, Driver::Machine) && self.needs_lockstep(ir);
        let settings = Settings { seed, steps, lockstep, ..Settings::default() };
        let observed =
            pair.compiled.launch_blocks(entry.name, &self.geometry, &ir.arguments, &mut memory, &settings, driver);
        CompiledRun { observed, memory }
    }
}
