//! Runs one thread with no others. All that it does beyond its memory is an event for an [`Environment`].

use super::code::{Call, Instruction, Op, Place};
use super::environment::{Access, Environment, Opacity};
use super::memory::Memory;
use super::program::PtxProgram;
use super::thread::{Pause, Stop, Thread, World};
use super::value::{Byte, Word};
use crate::languages::consistency::Consistency;
use smallvec::{SmallVec, smallvec};

type Words = SmallVec<[Word; 8]>;

pub(super) struct Alone<'a> {
    pub memory: &'a mut Memory,
    pub environment: &'a mut dyn Environment,
}

impl World for Alone<'_> {
    fn memory(&mut self, generic: u64) -> Option<(&mut Memory, u64)> {
        Some((self.memory, generic))
    }

    fn access(&mut self, access: Access, address: u64, size: usize, consistency: Consistency) {
        self.environment.access(access, address, size, consistency);
    }

    fn fence(&mut self, consistency: Consistency) {
        self.environment.fence(consistency);
    }

    fn shows_lost_nans(&self) -> bool {
        self.environment.shows_lost_nans()
    }

    fn relies_on(&mut self, word: Word) -> Result<(), Stop> {
        if word.uncertain != 0 || self.environment.doubts_garbage() {
            self.environment.guessed();
        }
        Ok(())
    }
}

impl Alone<'_> {
    fn opaque(&mut self, name: &str, opacity: Opacity, operands: &[Word], count: usize) -> Result<Words, Stop> {
        let mut results = smallvec![Word::default(); count];
        self.environment.opaque(name, opacity, operands, &mut results).then_some(results).ok_or(Stop::Halted)
    }

    pub fn instruction(&mut self, thread: &mut Thread, instruction: &Instruction) -> Result<(), Stop> {
        let is_counter = |name: &str| ["clock", "globaltimer", "pm"].iter().any(|stem| name.starts_with(stem));
        let results = match &instruction.op {
            Op::Special(name) if is_counter(name) => self.opaque(name, Opacity::Ordered, &[], 1)?,
            Op::Special(name) => smallvec![self.environment.special_register(name)],
            Op::External(external) => {
                let operands: Words = instruction.inputs.iter().map(|input| thread.read(*input)).collect();
                let mut results =
                    self.opaque(&external.name, external.opacity, &operands, instruction.outputs.len())?;
                if external.is_arithmetic {
                    results.iter_mut().for_each(|result| result.uncertain = u64::MAX);
                }
                results
            }
            _ => Words::new(),
        };
        instruction.outputs.iter().zip(results).for_each(|(output, result)| thread.write(*output, result));
        Ok(())
    }

    pub fn call(&mut self, thread: &mut Thread, callee: &str, call: &Call) -> Result<(), Stop> {
        let (mut bytes, mut operands) = (Vec::new(), Words::new());
        for argument in &call.arguments {
            thread.send(*argument, &mut bytes);
            operands.extend(bytes.chunks(8).map(Word::from_bytes));
        }
        bytes.clear();
        bytes.resize(self.environment.buffer_size(), Byte::default());
        if let Some(buffer) = operands.last()
            && !bytes.is_empty()
        {
            thread.read_bytes(buffer.bits, &mut bytes, self)?;
            operands.extend(bytes.chunks(8).map(Word::from_bytes));
        }
        let size = |place: &Place| if let Place::Parameter { size, .. } = place { *size as usize } else { 8 };
        let words = self.opaque(callee, Opacity::Call, &operands, call.results.first().map_or(0, size).div_ceil(8))?;
        let bytes = Vec::from_iter(words.iter().flat_map(|word| (0..8).map(|index| word.byte(index))));
        call.results.first().map_or(Ok(()), |result| thread.receive(*result, &bytes))
    }
}

impl PtxProgram {
    /// Runs a kernel or a device function as one thread, and gives the bytes of its result.
    ///
    /// Each argument is the bytes of one parameter, and is padded with garbage. Each instruction takes one from `steps`.
    /// The thread's stack and parameters are its own, and never in `memory`.
    pub fn run_alone(
        &self,
        function: &str,
        arguments: &[Vec<Byte>],
        memory: &mut Memory,
        environment: &mut dyn Environment,
        steps: &mut u64,
    ) -> Result<Vec<Byte>, Stop> {
        let code = self.entry(function)?;
        let (mut thread, mut world) = (Thread::start(self, code, arguments, 0)?, Alone { memory, environment });
        loop {
            match thread.run(&mut world, steps)? {
                Pause::At(instruction) => world.instruction(&mut thread, instruction)?,
                Pause::Calling(callee, call) => world.call(&mut thread, callee, call)?,
                Pause::OutOfSteps => return Err(Stop::OverBudget),
                Pause::Returned => break,
            }
        }
        let mut result = Vec::new();
        code.results.first().inspect(|place| thread.send(**place, &mut result));
        Ok(result)
    }
}
