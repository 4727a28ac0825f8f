//! Gives the IR's threads their turns in a launch. Each waits in the launch for the PTX of its latest intrinsic.

use crate::execution::eval::{
    AccessLog, Integer, IrProgram, Location, Placement, Promises, Stop, Suspended, Thread, Touch, World,
};
use crate::execution::machine::{
    self, Access, Effect, Environment, Guest, Memory, Opacity, Piece, PtxProgram, Space, Word, mix,
};
use crate::execution::validate::events::Recorder;
use crate::languages::consistency::Consistency;
use crate::languages::ir::Type;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::rc::Rc;

/// The kernel that a launch runs while a thread has no other PTX to run.
pub const IDLE: &str = "idle";

/// A thread in a loop gives way to the others after about this many steps.
const TURN: u64 = 16;

/// A list of programs that only grows, so that a launch can borrow those in it while more are added.
pub struct Programs {
    pub first: Rc<PtxProgram>,
    rest: OnceCell<Box<Programs>>,
}

impl Programs {
    /// The first program has only the kernel [`IDLE`].
    pub fn new() -> Self {
        Self::of(Rc::new(PtxProgram::load(&format!(".entry {IDLE}() {{ ret; }}"), |_| None)))
    }

    fn of(first: Rc<PtxProgram>) -> Self {
        Self { first, rest: OnceCell::new() }
    }

    fn keep(mut self: &Self, program: &Rc<PtxProgram>) -> &PtxProgram {
        while !Rc::ptr_eq(&self.first, program) {
            self = self.rest.get_or_init(|| Self::of(program.clone()).into());
        }
        &self.first
    }
}

/// What the threads of the launch have done to memory, as far as it makes their order matter.
#[derive(Default)]
pub struct Sharing {
    /// For each address, the thread that stored to it last, with the instruction and a hash of the value.
    stores: FxHashMap<u64, (usize, Location, u64)>,
    /// For each address that is accessed atomically, the thread that did so last, and whether any of them has written.
    atomics: FxHashMap<u64, (usize, bool)>,
    /// Whether several threads stored one value at one address with one instruction, as they do to raise a flag. That
    /// race decides nothing, so the input can still show how threads meet.
    pub has_repeated_store: bool,
    pub is_contended: bool,
}

/// The world of one thread during one turn.
struct Turn<'t, 'a> {
    thread: usize,
    shared_offset: u64,
    recorder: &'t mut Recorder<'a>,
    sharing: &'t mut Sharing,
    effects: &'t mut Vec<Effect>,
}

impl Environment for Turn<'_, '_> {
    /// Special registers are read by PTX, which the launch runs.
    fn special_register(&mut self, _: &str) -> Word {
        Word::garbage(0)
    }

    /// Only a call of an external function comes here, and nothing is known of what that does.
    fn opaque(&mut self, _: &str, _: Opacity, _: &[Word], _: &mut [Word]) -> bool {
        self.guessed();
        true
    }

    fn fence(&mut self, consistency: Consistency) {
        self.effects.push(Effect::Fence(consistency));
    }

    fn guessed(&mut self) {
        self.recorder.guessed();
    }
}

impl World for Turn<'_, '_> {
    fn make_up(&mut self, address: u64, ty: &Type, promises: &Promises) -> Option<Integer> {
        let in_first_block = address.wrapping_sub(self.shared_offset);
        if Space::of(address) == Space::Shared && self.recorder.variables.may_have_known_range(in_first_block) {
            self.guessed();
        }
        self.recorder.make_up(address, ty, promises)
    }

    fn reach(&mut self, function: usize, block: usize) {
        self.recorder.reach(function, block);
    }

    fn touch(&mut self, Touch { at, access, address, size, consistency, contents }: Touch) {
        let (thread, sharing) = (self.thread, &mut *self.sharing);
        if consistency.ordering.is_some() {
            let (last, is_written) = sharing.atomics.entry(address).or_insert((thread, false));
            *is_written |= access != Access::Load;
            sharing.is_contended |= std::mem::replace(last, thread) != thread && *is_written;
        } else if access == Access::Store
            && let Some((other, other_at, other_contents)) = sharing.stores.insert(address, (thread, at, contents))
            && other != thread
            && (other_at, other_contents) == (at, contents)
        {
            sharing.has_repeated_store = true;
            return;
        }
        let site = [at.function, at.block, at.index].iter().fold(0, |hash, part| mix(hash, *part as u64)) as u32;
        self.effects.push(Effect::Access { site, access, address, size, consistency });
    }
}

pub struct IrThreads<'p, 'a> {
    pub program: &'p IrProgram<'a>,
    /// The placement of each block.
    pub placements: &'p [&'p Placement],
    pub programs: &'p Programs,
    pub recorder: Recorder<'p>,
    pub threads: Vec<Option<Suspended>>,
    /// The steps that all threads together may still take.
    pub steps: u64,
    pub log: Option<AccessLog>,
    pub sharing: Sharing,
}

impl<'p> Guest<'p> for IrThreads<'p, '_> {
    fn resume(
        &mut self,
        index: usize,
        memory: &mut Memory,
        effects: &mut Vec<Effect>,
    ) -> Result<Option<Piece<'p>>, machine::Stop> {
        let Some(suspended) = self.threads[index].take() else { return Ok(None) };
        let block = index * self.placements.len() / self.threads.len();
        let mut turn = Turn {
            thread: index,
            shared_offset: machine::shared_offset(block),
            recorder: &mut self.recorder,
            sharing: &mut self.sharing,
            effects,
        };
        let mut thread = Thread::new(self.program, self.placements[block], memory, &mut turn, self.steps);
        thread.log = self.log.take();
        let end = thread.take_turn(suspended, TURN);
        (self.steps, self.log) = (thread.steps, thread.log);
        let suspended = match end {
            Ok(Some(suspended)) if !self.recorder.trace.has_guessed => self.threads[index].insert(suspended),
            Ok(None) => return Ok(None),
            Err(Stop::OverBudget) => return Err(machine::Stop::OverBudget),
            _ => return Err(machine::Stop::Halted),
        };
        let position = suspended.locations().flat_map(|at| [at.function, at.block, at.index]).collect();
        let (program, function, argument) = suspended.awaited().unwrap_or((&self.programs.first, IDLE, Vec::new()));
        Ok(Some(Piece { program: self.programs.keep(program), function, argument, position }))
    }
}
