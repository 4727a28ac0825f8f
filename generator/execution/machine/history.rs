//! Runs one thread as [`PtxProgram::run_alone`] does, and notes which instruction each value came from.

use super::alone::Alone;
use super::code::{Op, Operand};
use super::environment::{Access, Environment};
use super::memory::Memory;
use super::program::PtxProgram;
use super::thread::{Pause, Stop, Thread, Touch, World};
use super::value::{Byte, Word};
use crate::languages::consistency::Consistency;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Beyond this many instructions, a history has only the writers of memory and the last site.
const LONGEST: usize = 500_000;

/// One execution of an instruction.
pub struct Executed {
    /// The instruction's position in the module's text.
    pub site: usize,
    /// The values of its outputs in words of at most 32 bits, without the predicates.
    pub results: SmallVec<[u32; 2]>,
    /// The indices of the executions that produced its data operands. Addresses do not count as data, and a load's data
    /// comes from a store.
    pub sources: SmallVec<[u32; 4]>,
}

/// The instruction that wrote a byte last.
#[derive(Clone, Copy)]
pub struct Writer {
    pub site: usize,
    /// The index of the execution that computed the byte.
    pub source: Option<u32>,
}

#[derive(Default)]
pub struct History {
    pub executed: Vec<Executed>,
    pub writers: FxHashMap<u64, Writer>,
    /// The position of the instruction at which the thread stopped.
    pub last_site: usize,
}

struct Watched<'a> {
    alone: Alone<'a>,
    touch: Option<Touch>,
}

impl World for Watched<'_> {
    fn memory(&mut self, generic: u64) -> Option<(&mut Memory, u64)> {
        self.alone.memory(generic)
    }

    fn access(&mut self, access: Access, address: u64, size: usize, consistency: Consistency) {
        self.alone.access(access, address, size, consistency);
    }

    fn fence(&mut self, consistency: Consistency) {
        self.alone.fence(consistency);
    }

    fn touch(&mut self, touch: &Touch, _: &[Byte]) {
        self.touch = Some(*touch);
    }

    fn relies_on(&mut self, word: Word) -> Result<(), Stop> {
        self.alone.relies_on(word)
    }
}

impl PtxProgram {
    /// The history of a kernel's thread, up to its end or to whatever stops it.
    pub fn history(
        &self,
        kernel: &str,
        arguments: &[Vec<Byte>],
        memory: &mut Memory,
        environment: &mut dyn Environment,
        steps: u64,
    ) -> History {
        let (mut history, mut producers) = (History::default(), FxHashMap::default());
        let Ok(mut thread) = self.entry(kernel).and_then(|code| Thread::start(self, code, arguments, 0)) else {
            return history;
        };
        let mut world = Watched { alone: Alone { memory, environment }, touch: None };
        for _ in 0..steps {
            let (frame, executed) = (thread.frame, &mut history.executed);
            let Some(instruction) = frame.code.instructions.get(frame.next) else { break };
            let (site, is_skipped) =
                (instruction.source.start, instruction.guard.is_some_and(|guard| thread.read(guard).bits == 0));
            history.last_site = site;
            let outcome = thread.run(&mut world, &mut 1).and_then(|pause| match pause {
                Pause::At(instruction) => world.alone.instruction(&mut thread, instruction),
                Pause::Calling(callee, call) => world.alone.call(&mut thread, callee, call),
                Pause::OutOfSteps => Ok(()),
                Pause::Returned => Err(Stop::Exit),
            });
            if outcome.is_err() {
                break;
            }
            let is_access = matches!(instruction.op, Op::Load(_) | Op::Store(_) | Op::Atomic(..));
            let data = instruction.inputs.iter().skip(is_access.into());
            let data = Vec::from_iter(data.map(|it| producers.get(&(frame.first_slot + it.slot as usize)).copied()));
            let mut sources = SmallVec::from_iter(data.iter().flatten().copied());
            if let Some(Touch { access, address, size, .. }) = world.touch.take() {
                if access != Access::Store {
                    sources.extend(history.writers.get(&address).and_then(|writer| writer.source));
                }
                let written = if access == Access::Load { 0 } else { size };
                for offset in 0..written {
                    let source = data.get(offset * data.len() / size).copied().flatten();
                    history.writers.insert(address + offset as u64, Writer { site, source });
                }
            }
            if executed.len() == LONGEST {
                producers.clear();
            } else if !is_skipped && !instruction.outputs.is_empty() {
                let outputs = instruction.outputs.iter();
                producers
                    .extend(outputs.clone().map(|it| (frame.first_slot + it.slot as usize, executed.len() as u32)));
                let words = |it: &Operand| {
                    let bits = thread.read(*it).bits;
                    (0..it.width).step_by(32).map(move |shift| (bits >> shift) as u32)
                };
                let results = outputs.filter(|it| it.width > 1).flat_map(words).collect();
                executed.push(Executed { site, results, sources });
            }
        }
        history
    }
}
