//! One thread: its registers and its stack, and the loop that executes all that concerns it alone.

use super::code::{Call, Code, Instruction, Op, Operand};
use super::environment::Access;
use super::float::{FloatKind, Products};
use super::integer::add_with_carry;
use super::launch::ReportKind;
use super::memory::{Memory, Space};
use super::program::PtxProgram;
use super::value::{Byte, Word, mask};
use crate::languages::consistency::Consistency;
use itertools::Itertools;

/// Why a run ended before its function returned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Exit,
    Trap,
    /// The GPU would fault. The text completes "the PTX …", and names the instruction.
    Fault(String),
    /// The machine cannot go on, which says nothing about the code.
    Unsupported(String),
    /// The run has used up its steps, memory or call depth.
    OverBudget,
    /// The environment ended the run.
    Halted,
}

/// A thread at an instruction.
#[derive(Clone, Copy)]
pub struct Actor {
    /// The thread's number in its launch.
    pub thread: u32,
    /// The instruction's offset in the module's text.
    pub site: u32,
}

/// An access of memory, at a generic address.
#[derive(Clone, Copy)]
pub struct Touch {
    pub actor: Actor,
    pub access: Access,
    pub address: u64,
    pub size: usize,
    pub consistency: Consistency,
    /// Whether the access is a compare-and-swap.
    pub compares: bool,
    /// Whether the access is a store, or an update that changes the value.
    pub changes: bool,
}

impl Touch {
    #[inline]
    pub fn weak(actor: Actor, access: Access, address: u64, size: usize) -> Self {
        let changes = access == Access::Store;
        Self { actor, access, address, size, consistency: Consistency::WEAK, compares: false, changes }
    }
}

/// The services that a thread gets from its driver without having to pause.
pub trait World {
    /// The memory that holds an address outside the thread's stack and parameters, and the address within it.
    fn memory(&mut self, generic: u64) -> Option<(&mut Memory, u64)>;

    fn access(&mut self, access: Access, address: u64, size: usize, consistency: Consistency);

    fn fence(&mut self, consistency: Consistency);

    /// Reports an access of any kind, with the bytes that a store has written, or that any other access has read.
    fn touch(&mut self, _touch: &Touch, _bytes: &[Byte]) {}

    /// Reports an atomic and the bytes that it has found, before its results are written and its access is reported.
    fn updates(&mut self, _thread: &Thread, _instruction: &Instruction, _address: u64, _old: &[Byte]) {}

    /// Reports that an access is about to fault, and why.
    fn misses(&mut self, _kind: ReportKind, _address: u64) {}

    /// Reports that a guard, a branch or an address has unknown bits.
    fn relies_on(&mut self, word: Word) -> Result<(), Stop>;

    /// See [`Environment::shows_lost_nans`](super::Environment::shows_lost_nans).
    fn shows_lost_nans(&self) -> bool {
        false
    }
}

/// Why a thread hands control back to its driver. It resumes after the instruction.
pub enum Pause<'p> {
    Returned,
    OutOfSteps,
    /// The thread is at an [`Op::External`] or an [`Op::Special`], whose outputs the driver writes.
    At(&'p Instruction),
    /// The thread is at a call of a function that the module only declares.
    Calling(&'p str, &'p Call),
}

#[derive(Clone, Copy)]
pub struct Frame<'p> {
    pub code: &'p Code,
    pub next: usize,
    pub first_slot: usize,
    /// The size of the stack before the call.
    pub stack_start: usize,
}

#[derive(Clone)]
pub struct Thread<'p> {
    pub program: &'p PtxProgram,
    /// The thread's number in its launch.
    pub id: u32,
    pub frame: Frame<'p>,
    pub callers: Vec<(Frame<'p>, &'p Call)>,
    pub slots: Vec<Word>,
    /// Local memory, with the parameters of calls.
    pub stack: Vec<Byte>,
    pub kernel_parameters: Vec<Byte>,
    /// The offset that the block's rank in its cluster adds to a shared address.
    pub shared_offset: u64,
    /// Arguments or results on their way to another frame.
    pub passed: Vec<Byte>,
    pub products: Products,
}

impl<'p> Thread<'p> {
    #[inline(always)]
    pub fn read(&self, operand: Operand) -> Word {
        let (word, kept) = (self.slots[self.frame.first_slot + operand.slot as usize], mask(operand.width as u32));
        let bits = word.bits ^ operand.is_negated as u64;
        Word { bits: bits & kept, undefined: word.undefined & kept, uncertain: word.uncertain & kept }
    }

    #[inline(always)]
    pub fn write(&mut self, operand: Operand, word: Word) {
        let kept = mask(operand.width as u32);
        self.slots[self.frame.first_slot + operand.slot as usize] =
            Word { bits: word.bits & kept, undefined: word.undefined & kept, uncertain: word.uncertain & kept };
    }

    /// Reads `N` operands, with zeros for those that the instruction lacks.
    #[inline(always)]
    fn read_all<const N: usize>(&self, operands: &[Operand]) -> [Word; N] {
        let mut words = [Word::exact(0); N];
        for (index, word) in words.iter_mut().enumerate() {
            if index < operands.len() {
                *word = self.read(operands[index]);
            }
        }
        words
    }

    /// Reads `N` operands without their masks, which is the usual case. Returns `None` unless every bit is known.
    #[inline(always)]
    fn read_exact<const N: usize>(&self, operands: &[Operand]) -> Option<[u64; N]> {
        let (mut values, mut unknown) = ([0; N], 0);
        for (index, value) in values.iter_mut().enumerate() {
            if index < operands.len() {
                let word = self.read(operands[index]);
                (*value, unknown) = (word.bits, unknown | word.unknown());
            }
        }
        (unknown == 0).then_some(values)
    }

    /// The bits of an operand that decides where the thread goes, or what it touches.
    #[inline(always)]
    pub fn decisive(&self, operand: Operand, world: &mut dyn World) -> Result<u64, Stop> {
        let word = self.read(operand);
        if !word.is_exact() {
            world.relies_on(word)?;
        }
        Ok(word.bits)
    }

    /// Runs the thread until it pauses. Each instruction takes one from `steps`.
    pub fn run(&mut self, world: &mut dyn World, steps: &mut u64) -> Result<Pause<'p>, Stop> {
        while *steps > 0 {
            *steps -= 1;
            let Some(instruction) = self.frame.code.instructions.get(self.frame.next) else {
                return Err(Stop::Fault("runs past the end of a function".into()));
            };
            self.frame.next += 1;
            match self.execute(instruction, world, steps) {
                Ok(None) => {}
                Ok(Some(pause)) => return Ok(pause),
                Err(stop) => return Err(self.blame(stop, instruction)),
            }
        }
        Ok(Pause::OutOfSteps)
    }

    /// The thread at the instruction that it is executing or waiting at.
    #[inline]
    pub fn actor(&self) -> Actor {
        let instruction = self.frame.code.instructions.get(self.frame.next.wrapping_sub(1));
        Actor { thread: self.id, site: instruction.map_or(0, |instruction| instruction.source.start as u32) }
    }

    /// Adds the instruction to a stop's message.
    #[cold]
    pub fn blame(&self, stop: Stop, instruction: &Instruction) -> Stop {
        let text = || self.program.text[instruction.source.clone()].split_whitespace().join(" ");
        match stop {
            Stop::Fault(what) => Stop::Fault(format!("{what}, in `{}`", text())),
            Stop::Unsupported(_) if matches!(instruction.op, Op::Unsupported) => {
                Stop::Unsupported(format!("the machine cannot execute `{}`", text()))
            }
            stop => stop,
        }
    }

    #[inline(always)]
    fn execute(
        &mut self,
        instruction: &'p Instruction,
        world: &mut dyn World,
        steps: &mut u64,
    ) -> Result<Option<Pause<'p>>, Stop> {
        let Instruction { guard, op, outputs, inputs, .. } = instruction;
        if let Some(guard) = guard
            && self.decisive(*guard, world)? == 0
        {
            return Ok(None);
        }
        match op {
            Op::Move if inputs.len() == 1 && outputs.len() == 1 => self.write(outputs[0], self.read(inputs[0])),
            Op::Move => self.repack(outputs, inputs),
            Op::Integer(op) => match self.read_exact(inputs).and_then(|values| op.apply_exact(values)) {
                Some(bits) => self.write(outputs[0], Word::exact(bits)),
                None => self.write(outputs[0], op.apply(&self.read_all(inputs))),
            },
            Op::Carry { ty, subtracts } => {
                let [a, mut b, carry] = self.read_all(inputs);
                b.bits ^= if *subtracts { mask(ty.bits) } else { 0 };
                outputs
                    .iter()
                    .zip(add_with_carry(*ty, [a, b, carry]))
                    .for_each(|(output, word)| self.write(*output, word));
            }
            Op::Float(op) => {
                let inputs = self.read_all(inputs);
                match op.apply_plain(&inputs) {
                    Some(result) => self.write(outputs[0], result),
                    None => {
                        let mut result = op.apply(inputs, &mut self.products);
                        if matches!(op.kind, FloatKind::Abs | FloatKind::Neg) && world.shows_lost_nans() {
                            result = op.with_lost_nans(inputs[0], result);
                        }
                        self.write(outputs[0], result);
                    }
                }
            }
            Op::Convert(conversion) => {
                let [a, b] = self.read_all(inputs);
                self.write(outputs[0], conversion.apply(a, b));
            }
            Op::ConvertMicro(conversion) => {
                let [a, b] = self.read_all(inputs);
                self.write(outputs[0], conversion.apply(a, b));
            }
            Op::Compare(comparison) => match (self.read_all(inputs), comparison.ty) {
                ([a, b], ty) if ty.lanes == 1 => self.write(outputs[0], comparison.apply(a, b)),
                ([a, b], ty) => (0..).zip(outputs).for_each(|(lane, output)| {
                    self.write(*output, comparison.apply(ty.lane(a, lane), ty.lane(b, lane)));
                }),
            },
            Op::Test(property, format) => self.write(outputs[0], property.test(*format, self.read(inputs[0]))),
            Op::UnwrappedNegation => {
                let word = self.read(inputs[0]);
                self.write(
                    outputs[0],
                    if word.bits == 0x8000 { Word { bits: 0x7fff, undefined: u64::MAX, ..word } } else { word },
                );
            }
            Op::Generic(address) => {
                let base = self.read(inputs[0]);
                self.write(outputs[0], Word::exact(address.resolve(base.bits, inputs[0]).1).depending_on(&[base]));
            }
            Op::IsIn(space) => {
                let address = self.read(inputs[0]);
                self.write(
                    outputs[0],
                    Word::exact(space.contains(Space::of(address.bits)).into()).depending_on(&[address]),
                );
            }
            Op::Load(transfer) => self.load(transfer, instruction, world)?,
            Op::Store(transfer) => self.store(transfer, instruction, world)?,
            Op::Atomic(transfer, update) => self.atomic(transfer, update, instruction, world)?,
            Op::Fence(consistency) => world.fence(*consistency),
            Op::Branch(label) => self.frame.next = self.frame.code.labels[*label],
            Op::BranchTable(labels) => {
                let label = labels.get(self.decisive(inputs[0], world)? as usize);
                self.frame.next = self.frame.code.labels
                    [*label.ok_or_else(|| Stop::Fault("branches past the end of a table".into()))?];
            }
            Op::Call(call) => return self.call(call, inputs, world, steps),
            Op::Return => return self.leave(),
            Op::Exit => return Err(Stop::Exit),
            Op::Trap => return Err(Stop::Trap),
            Op::Alloca { align } => {
                let address = self.push(self.decisive(inputs[0], world)?, *align, steps)?;
                self.write(outputs[0], Word::exact(address));
            }
            Op::StackSave => self.write(outputs[0], Word::exact(self.stack_pointer())),
            Op::StackRestore => self.restore_stack(self.decisive(inputs[0], world)?)?,
            Op::Special(_) | Op::External(_) => return Ok(Some(Pause::At(instruction))),
            Op::Unsupported => return Err(Stop::Unsupported(String::new())),
        }
        Ok(None)
    }

    fn repack(&mut self, outputs: &[Operand], inputs: &[Operand]) {
        // No operand straddles the two 64-bit halves of a 128-bit value.
        let (mut halves, mut place) = ([Word::default(); 2], 0);
        for input in inputs {
            let half = &mut halves[place as usize / 64 % 2];
            *half = half.with(self.read(*input), place % 64, input.width.into());
            place += u32::from(input.width);
        }
        place = 0;
        for output in outputs {
            self.write(*output, halves[place as usize / 64 % 2].map(|bits| bits >> (place % 64)));
            place += u32::from(output.width);
        }
    }
}
