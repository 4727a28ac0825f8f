//! A thread's frames: starting, calling, returning, and the stack that they live on.

use super::code::{Call, Code, KERNEL_PARAMETERS, Operand, Place};
use super::program::PtxProgram;
use super::thread::{Frame, Pause, Stop, Thread, World};
use super::value::{Byte, Word};

/// The local address of the stack's first byte.
pub const STACK: u64 = 0x10_0000;
/// The largest stack that a GPU gives a thread.
const LARGEST_STACK: u64 = 512 << 10;
const DEEPEST_CALL: usize = 1024;
const MOST_SLOTS: usize = 1 << 21;
/// Setting up a frame costs one step for this many bytes or slots, so that the budget bounds the time.
const SETUP_PER_STEP: u64 = 64;
const VARIADIC_ALIGN: u64 = 16;

fn grow(bytes: &mut Vec<Byte>, size: u64) -> Result<(), Stop> {
    if size > LARGEST_STACK {
        return Err(Stop::OverBudget);
    }
    bytes.extend((bytes.len() as u64..size).map(Byte::garbage));
    Ok(())
}

impl<'p> Thread<'p> {
    /// Starts a thread at the top of a function. An argument that is missing or too short is padded with garbage.
    pub fn start(
        program: &'p PtxProgram,
        code: &'p Code,
        arguments: &[Vec<Byte>],
        shared_offset: u64,
    ) -> Result<Self, Stop> {
        let frame = Frame { code, next: 0, first_slot: 0, stack_start: 0 };
        let (callers, slots, stack, kernel_parameters, passed, products) = Default::default();
        let mut thread =
            Self { program, id: 0, frame, callers, slots, stack, kernel_parameters, shared_offset, passed, products };
        thread.enter(code, &mut 0)?;
        for (index, place) in code.parameters.iter().enumerate() {
            let bytes = arguments.get(index).map_or(&[][..], Vec::as_slice);
            if let (true, Place::Parameter { address, size }) = (code.is_kernel, *place) {
                let start = thread.read(address).bits - KERNEL_PARAMETERS;
                grow(&mut thread.kernel_parameters, start)?;
                thread.kernel_parameters.extend(bytes.iter().take(size as usize));
                grow(&mut thread.kernel_parameters, (start + size).next_multiple_of(16))?;
            } else {
                thread.receive(*place, bytes)?;
            }
        }
        Ok(thread)
    }

    pub fn stack_pointer(&self) -> u64 {
        STACK + self.stack.len() as u64
    }

    /// Reserves bytes on the stack, and returns their local address.
    pub fn push(&mut self, size: u64, align: u64, steps: &mut u64) -> Result<u64, Stop> {
        let (before, address) = (self.stack_pointer(), self.stack_pointer().next_multiple_of(align));
        // A vector load may take in the padding after the last variable.
        grow(&mut self.stack, (address - STACK + size.min(LARGEST_STACK + 1)).next_multiple_of(16))?;
        *steps = steps.saturating_sub((self.stack_pointer() - before) / SETUP_PER_STEP);
        Ok(address)
    }

    pub fn restore_stack(&mut self, pointer: u64) -> Result<(), Stop> {
        let Frame { stack_start, code, .. } = self.frame;
        let frame_end = (STACK + stack_start as u64).next_multiple_of(code.frame_align) + code.frame_size;
        if !(frame_end..=self.stack_pointer()).contains(&pointer) {
            return Err(Stop::Fault("restores a stack pointer that was not saved in this call".into()));
        }
        self.stack.truncate((pointer - STACK) as usize);
        Ok(())
    }

    fn enter(&mut self, code: &'p Code, steps: &mut u64) -> Result<(), Stop> {
        if self.callers.len() > DEEPEST_CALL || self.slots.len() > MOST_SLOTS {
            return Err(Stop::OverBudget);
        }
        self.frame = Frame { code, next: 0, first_slot: self.slots.len(), stack_start: self.stack.len() };
        let address = self.push(code.frame_size, code.frame_align, steps)?;
        self.slots.extend_from_slice(&code.slots);
        let slots = &mut self.slots[self.frame.first_slot..];
        code.frame_addresses.iter().for_each(|slot| slots[*slot].bits += address);
        code.shared_addresses.iter().for_each(|slot| slots[*slot].bits += self.shared_offset);
        *steps = steps.saturating_sub(slots.len() as u64 / SETUP_PER_STEP);
        Ok(())
    }

    pub fn call(
        &mut self,
        call: &'p Call,
        pointer: &[Operand],
        world: &mut dyn World,
        steps: &mut u64,
    ) -> Result<Option<Pause<'p>>, Stop> {
        let program = self.program;
        let callee = match call.callee {
            Some(callee) => callee,
            None => *program
                .addresses
                .get(&self.decisive(pointer[0], world)?)
                .ok_or_else(|| Stop::Fault("calls an address that is no function's".into()))?,
        };
        let Some(code) = program.code(callee).transpose()? else {
            return Ok(Some(Pause::Calling(&program.functions[callee].name, call)));
        };
        if code.is_kernel {
            return Err(Stop::Fault("calls a kernel".into()));
        }
        let caller = self.frame;
        self.callers.push((caller, call));
        self.enter(code, steps)?;
        self.pass(caller, &call.arguments, &code.parameters).map(|()| None)
    }

    pub fn leave(&mut self) -> Result<Option<Pause<'p>>, Stop> {
        let Some((caller, call)) = self.callers.pop() else { return Ok(Some(Pause::Returned)) };
        let callee = std::mem::replace(&mut self.frame, caller);
        self.pass(callee, &callee.code.results, &call.results)?;
        self.slots.truncate(callee.first_slot);
        self.stack.truncate(callee.stack_start);
        Ok(None)
    }

    /// Copies arguments or results from their places in the frame `other` to their places in the current frame.
    fn pass(&mut self, other: Frame<'p>, from: &[Place], to: &[Place]) -> Result<(), Stop> {
        let mut bytes = std::mem::take(&mut self.passed);
        for (from, to) in from.iter().zip(to) {
            let own = std::mem::replace(&mut self.frame, other);
            self.send(*from, &mut bytes);
            self.frame = own;
            self.receive(*to, &bytes)?;
        }
        self.passed = bytes;
        Ok(())
    }

    /// Replaces the contents of `bytes` with the bytes of the place.
    pub fn send(&self, place: Place, bytes: &mut Vec<Byte>) {
        bytes.clear();
        match place {
            Place::Register(register) => {
                bytes.extend((0..register.width.div_ceil(8)).map(|index| self.read(register).byte(index.into())));
            }
            Place::Parameter { address, size } => {
                let (area, start) = match self.read(address).bits {
                    address @ KERNEL_PARAMETERS.. => (&self.kernel_parameters, address - KERNEL_PARAMETERS),
                    address => (&self.stack, address - STACK),
                };
                bytes.extend(area.iter().skip(start as usize).take(size as usize));
            }
        }
    }

    pub fn receive(&mut self, place: Place, bytes: &[Byte]) -> Result<(), Stop> {
        match place {
            Place::Register(register) => {
                let padded: [Byte; 8] =
                    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(Byte::garbage(at as u64)));
                self.write(register, Word::from_bytes(&padded));
            }
            Place::Parameter { address, mut size } => {
                if size == 0 {
                    size = bytes.len() as u64;
                    let start = self.push(size, VARIADIC_ALIGN, &mut 0)?;
                    self.write(address, Word::exact(start));
                }
                let start = (self.read(address).bits - STACK) as usize;
                let place = self.stack.iter_mut().skip(start).take(size as usize);
                place.zip(bytes).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }
}
