//! A thread's loads, stores and atomics, and the faults that a GPU raises for them.

use super::call::STACK;
use super::code::{Address, Instruction, KERNEL_PARAMETERS, Operand, Transfer, Update};
use super::decode::MOST_BYTES;
use super::environment::Access;
use super::float::{FloatOp, Products};
use super::format::Format;
use super::integer::{IntegerKind, IntegerOp};
use super::launch::ReportKind;
use super::memory::{AccessError, Fill, Space};
use super::thread::{Stop, Thread, Touch, World};
use super::types::Type;
use super::value::{Byte, Word, mask};

impl Space {
    /// Whether `other` is this space or lies within it. Kernel parameters lie within the global window.
    pub(super) fn contains(self, other: Self) -> bool {
        self == other || (self, other) == (Self::Global, Self::Param)
    }
}

impl Address {
    /// The space that the address is meant to be in, and its generic form.
    #[inline(always)]
    pub fn resolve(&self, base: u64, operand: Operand) -> (Option<Space>, u64) {
        let address = base.wrapping_add(self.offset) & mask(operand.width as u32);
        // The parameters of calls are on the stack.
        let is_of_call = matches!(self.space, Some(Space::Param)) && address < KERNEL_PARAMETERS;
        match if is_of_call { Some(Space::Local) } else { self.space } {
            Some(space) => (Some(space), address.wrapping_add(space.window())),
            None => (None, address),
        }
    }
}

/// Whether a local address is on the machine's stack. Higher local addresses are left to the driver's memory, where the
/// IR evaluator keeps its own stack.
fn is_on_stack(local: u64) -> bool {
    local - Space::Local.window() < 0x1000_0000
}

#[cold]
fn fault(verb: &str, size: usize, place: &str) -> Stop {
    Stop::Fault(format!("{verb} {} {place}", crate::base::text::count(size, "byte")))
}

#[cold]
fn failure(error: AccessError, verb: &str, size: usize, address: u64, world: &mut dyn World) -> Stop {
    match error {
        AccessError::OverBudget => Stop::OverBudget,
        AccessError::ReadOnly => fault(verb, size, "of read-only memory"),
        AccessError::OutOfBounds => {
            world.misses(ReportKind::OutOfBounds, address);
            fault(verb, size, &format!("outside any object, at the {} address {address:#x}", Space::of(address)))
        }
    }
}

/// Faults unless the address is a multiple of `align`, which is a power of two.
#[inline]
pub fn check_alignment(verb: &str, address: u64, size: usize, align: usize) -> Result<(), Stop> {
    match address & (align as u64 - 1) == 0 {
        true => Ok(()),
        false => Err(fault(verb, size, &format!("at an address that is not a multiple of {align}"))),
    }
}

/// Replaces with garbage the bytes that the kernel has written, since the read-only cache may not see those writes.
/// This applies only to the memory of a made-up input, where the kernel's writes can be told from the host's.
fn spoil_written(address: u64, bytes: &mut [Byte], world: &mut dyn World) {
    if let Some((memory, start)) = world.memory(address)
        && memory.object(start).is_some_and(|object| matches!(object.fill, Fill::Input))
    {
        (start..).zip(bytes).filter(|(at, _)| memory.is_written(*at)).for_each(|(at, byte)| *byte = Byte::garbage(at));
    }
}

impl Update {
    pub fn parse(name: &str, ty: Type) -> Option<Self> {
        let kind = match name {
            "exch" => return Some(Self::Exchange),
            "cas" => return Some(Self::CompareAndSwap),
            "add" | "min" | "max" if ty.format().is_some() => {
                return FloatOp::new(name.parse().ok()?, ty).map(Self::Float);
            }
            "add" => IntegerKind::Add,
            "min" => IntegerKind::Min,
            "max" => IntegerKind::Max,
            "inc" => IntegerKind::Inc,
            "dec" => IntegerKind::Dec,
            "and" => IntegerKind::AND,
            "or" => IntegerKind::OR,
            "xor" => IntegerKind::XOR,
            _ => return None,
        };
        Some(Self::Integer(IntegerOp::new(kind, ty)))
    }

    /// The new value of one element. For a compare-and-swap, the caller does the comparison.
    pub fn apply(&self, old: Word, value: Word, space: Space) -> Word {
        match *self {
            Self::Integer(op) => op.apply(&[old, value, Word::default(), Word::default()]),
            Self::Float(op) => {
                let result =
                    |flushes| FloatOp { flushes, ..op }.apply([old, value, Word::default()], &mut Products::default());
                // The ISA says that only the current implementation flushes subnormals in global memory, so that is not
                // relied on.
                let (precise, actual) = (result(false), result(op.format == Format::F32 && space == Space::Global));
                if precise == actual { actual } else { Word { uncertain: u64::MAX, ..actual } }
            }
            Self::Exchange | Self::CompareAndSwap => value,
        }
    }
}

impl Thread<'_> {
    /// The generic address and the size of an access.
    fn locate(
        &self,
        verb: &str,
        transfer: &Transfer,
        base: Operand,
        world: &mut dyn World,
    ) -> Result<(u64, usize), Stop> {
        let (named, address) = transfer.address.resolve(self.decisive(base, world)?, base);
        let size = transfer.count * transfer.element.bytes() as usize;
        if let Some(named) = named
            && !named.contains(Space::of(address))
        {
            world.misses(ReportKind::OutOfBounds, address);
            return Err(fault(verb, size, &format!("of {named} memory at an address of another space")));
        }
        let aligned = check_alignment(verb, address, size, transfer.align);
        aligned.map(|()| (address, size)).inspect_err(|_| world.misses(ReportKind::Misaligned, address))
    }

    /// Reads bytes with a weak access.
    pub fn read_bytes(&self, address: u64, bytes: &mut [Byte], world: &mut dyn World) -> Result<(), Stop> {
        self.get(address, bytes, world)?;
        world.touch(&Touch::weak(self.actor(), Access::Load, address, bytes.len()), bytes);
        Ok(())
    }

    /// Writes bytes with a weak access.
    pub fn write_bytes(&mut self, address: u64, bytes: &[Byte], world: &mut dyn World) -> Result<(), Stop> {
        self.put(address, bytes, world)?;
        world.touch(&Touch::weak(self.actor(), Access::Store, address, bytes.len()), bytes);
        Ok(())
    }

    /// Reports an instruction's access, with the ordering that it states.
    #[inline]
    fn announce(transfer: &Transfer, touch: Touch, bytes: &[Byte], world: &mut dyn World) {
        world.touch(&Touch { consistency: transfer.consistency, ..touch }, bytes);
        if transfer.is_ordered || touch.access == Access::Update {
            world.access(touch.access, touch.address, touch.size, transfer.consistency);
        }
    }

    fn get(&self, address: u64, bytes: &mut [Byte], world: &mut dyn World) -> Result<(), Stop> {
        let size = bytes.len();
        let mut copy = |area: &[Byte], first: u64| {
            let found = area.get(address.wrapping_sub(first) as usize..).and_then(|rest| rest.get(..size));
            found.map(|found| bytes.copy_from_slice(found)).ok_or(AccessError::OutOfBounds)
        };
        let outcome = match Space::of(address) {
            Space::Local if is_on_stack(address) => copy(&self.stack, Space::Local.window() + STACK),
            Space::Param => copy(&self.kernel_parameters, Space::Param.window() + KERNEL_PARAMETERS),
            _ => world.memory(address).ok_or(AccessError::OutOfBounds).and_then(|(memory, at)| memory.read(at, bytes)),
        };
        outcome.map_err(|error| failure(error, "reads", size, address, world))
    }

    fn put(&mut self, address: u64, bytes: &[Byte], world: &mut dyn World) -> Result<(), Stop> {
        let outcome = match Space::of(address) {
            Space::Local if is_on_stack(address) => {
                let rest = self.stack.get_mut(address.wrapping_sub(Space::Local.window() + STACK) as usize..);
                let found = rest.and_then(|rest| rest.get_mut(..bytes.len()));
                found.map(|found| found.copy_from_slice(bytes)).ok_or(AccessError::OutOfBounds)
            }
            Space::Param | Space::Const => Err(AccessError::ReadOnly),
            _ => world.memory(address).ok_or(AccessError::OutOfBounds).and_then(|(memory, at)| memory.write(at, bytes)),
        };
        outcome.map_err(|error| failure(error, "writes", bytes.len(), address, world))
    }

    fn unpack(&mut self, transfer: &Transfer, bytes: &[Byte], outputs: &[Operand]) {
        let size = transfer.element.bytes() as usize;
        for (index, output) in outputs.iter().enumerate() {
            let word = Word::from_bytes(&bytes[index * size..][..size]);
            self.write(
                *output,
                if transfer.element.is_signed() { word.map(|bits| transfer.element.extend(bits)) } else { word },
            );
        }
    }

    pub fn load(&mut self, transfer: &Transfer, instruction: &Instruction, world: &mut dyn World) -> Result<(), Stop> {
        let (address, size) = self.locate("reads", transfer, instruction.inputs[0], world)?;
        let bytes = &mut [Byte::default(); MOST_BYTES][..size];
        self.get(address, bytes, world)?;
        if transfer.is_non_coherent {
            spoil_written(address, bytes, world);
        }
        self.unpack(transfer, bytes, &instruction.outputs);
        Self::announce(transfer, Touch::weak(self.actor(), Access::Load, address, size), bytes, world);
        Ok(())
    }

    pub fn store(&mut self, transfer: &Transfer, instruction: &Instruction, world: &mut dyn World) -> Result<(), Stop> {
        let (address, size) = self.locate("writes", transfer, instruction.inputs[0], world)?;
        let bytes = &mut [Byte::default(); MOST_BYTES][..size];
        let step = transfer.element.bytes() as usize;
        for (index, input) in instruction.inputs[1..].iter().enumerate() {
            self.read(*input).to_bytes(&mut bytes[index * step..][..step]);
        }
        self.put(address, bytes, world)?;
        Self::announce(transfer, Touch::weak(self.actor(), Access::Store, address, size), bytes, world);
        Ok(())
    }

    pub fn atomic(
        &mut self,
        transfer: &Transfer,
        update: &Update,
        instruction: &Instruction,
        world: &mut dyn World,
    ) -> Result<(), Stop> {
        let (address, size) = self.locate("updates", transfer, instruction.inputs[0], world)?;
        let (space, step) = (Space::of(address), size / transfer.count);

        let (old, new) = (&mut [Byte::default(); MOST_BYTES][..size], &mut [Byte::default(); MOST_BYTES][..size]);
        self.get(address, old, world)?;
        let (compared, values) = instruction.inputs[1..].split_at(instruction.inputs.len() - 1 - transfer.count);
        let pairs = || compared.iter().zip(old.chunks(step)).map(|(it, old)| [self.read(*it), Word::from_bytes(old)]);
        let is_swapped = pairs().all(|[wanted, found]| wanted.bits == found.bits);
        for ((value, old), new) in values.iter().zip(old.chunks(step)).zip(new.chunks_mut(step)) {
            let old = Word::from_bytes(old);
            let word = if is_swapped { update.apply(old, self.read(*value), space) } else { old };
            // Unknown bits matter only where the two compared words differ, since a loop that retries with the value
            // that it read succeeds whatever those bits are.
            let doubts = pairs().filter(|[wanted, found]| wanted != found);
            doubts.fold(word, |word, pair| word.depending_on(&pair)).to_bytes(new);
        }
        self.put(address, new, world)?;
        world.updates(self, instruction, address, old);
        self.unpack(transfer, old, &instruction.outputs);
        let touch = Touch::weak(self.actor(), Access::Update, address, size);
        let compares = matches!(update, Update::CompareAndSwap);
        Self::announce(transfer, Touch { compares, changes: old != new, ..touch }, old, world);
        Ok(())
    }
}
