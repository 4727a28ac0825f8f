//! The instructions that access memory.

use super::bytes::{Bytes, UNDEF};
use super::float_operations::FloatMode;
use super::instruction::{float_unit, select};
use super::integer_operations::{binary, compare, intrinsic};
use super::pointer::{generic_address, space_of};
use super::promises::Promises;
use super::{Integer, RuntimeValue, Scalar, Stop, Thread};
use crate::execution::machine::{Access, AccessError, Byte, Fill, Object, Space, mix};
use crate::languages::consistency::{Consistency, Proxy, Scope};
use crate::languages::ir::{
    self, BinaryOp, Flag, Flags, Instruction, IntPredicate, Op, Operand, Ordering, RmwOp, Type,
};
use smallvec::smallvec;

/// The part of the local window for allocas. The PTX machine's stack lies below it.
pub(super) const STACK: std::ops::Range<u64> = 0x2000_0000..0x6000_0000;

const LARGEST_ACCESS: u64 = 1 << 25;

impl From<AccessError> for Stop {
    fn from(error: AccessError) -> Self {
        match error {
            AccessError::OutOfBounds => Self::Undefined("an access outside any object"),
            AccessError::ReadOnly => Self::Undefined("a store to a constant"),
            AccessError::OverBudget => Self::OverBudget,
        }
    }
}

impl Thread<'_, '_> {
    pub(super) fn access(&mut self, instruction: &Instruction) -> Result<RuntimeValue, Stop> {
        let (ty, layout) = (&instruction.ty, &self.program.layout);
        match &instruction.op {
            Op::Alloca { element, count, align } => {
                let count =
                    count.as_ref().map_or(Ok(Integer::ONE), |count| self.decide(self.value(count)?.scalar()))?;
                let size = (count * Integer::from(layout.size(element))).saturated(false, 64).word();
                let address = self.allocate(size, align.unwrap_or_else(|| layout.align(element)))?;
                Ok(Scalar::exact(address - space_of(ty)?.map_or(0, Space::window)).into())
            }
            Op::Load { address, access } => {
                let address = self.target(address, ty, access)?;
                if let Some(asked) = self.begin_event(instruction, access.atomic.as_ref(), address)? {
                    self.world.access(Access::Load, address, self.program.size_of_value(ty)?, asked);
                }
                let promises = Promises::of_metadata(self.program, &instruction.metadata);
                if self.is_input(address)
                    && let Some(pointer) =
                        instruction.result.and_then(|it| self.program.as_pointer(self.frame.at.function, it))
                {
                    self.make_up(address, pointer, &Promises::default())?;
                }
                let value = self.load(address, ty, &promises)?;
                self.hold_to(&promises, ty, value)
            }
            Op::Store { value, address, access } => {
                let address = self.target(address, &value.ty, access)?;
                if let Some(asked) = self.begin_event(instruction, access.atomic.as_ref(), address)? {
                    self.world.access(Access::Store, address, self.program.size_of_value(&value.ty)?, asked);
                }
                self.store(address, &value.ty, &self.value(value)?).map(|()| RuntimeValue::void())
            }
            Op::AtomicRmw { op, address, value, access } => {
                let address = self.target(address, ty, access)?;
                let (old, operand) = (self.load(address, ty, &Promises::default())?, self.value(value)?);
                let new = RuntimeValue::of_lanes(ty.lanes(), |i| self.update(*op, ty, old.lane(i), operand.lane(i)))?;
                if let Some(asked) = self.begin_event(instruction, access.atomic.as_ref(), address)? {
                    self.world.access(Access::Update, address, self.program.size_of_value(ty)?, asked);
                }
                self.store(address, ty, &new).map(|()| old)
            }
            Op::CmpXchg { address, expected, new, access, failure } => {
                let address = self.target(address, &new.ty, access)?;
                let (old, expected) = (self.load(address, &new.ty, &Promises::default())?, self.value(expected)?);
                let width = layout.width(&new.ty);
                let is_equal = compare(IntPredicate::Eq, Flags::default(), width, old.scalar(), expected.scalar());
                let succeeds = !self.decide(&is_equal)?.is_zero();
                if let Some(asked) = self.begin_event(instruction, access.atomic.as_ref(), address)? {
                    // A `cmpxchg` that fails is a load, with an ordering of its own.
                    let on_failure = Consistency { ordering: asked.ordering.and(Some(*failure)), ..asked };
                    let (kind, asked) = if succeeds { (Access::Update, asked) } else { (Access::Load, on_failure) };
                    self.world.access(kind, address, self.program.size_of_value(&new.ty)?, asked);
                }
                if succeeds {
                    self.store(address, &new.ty, &self.value(new)?)?;
                }
                Ok([old, is_equal.into()].into_iter().collect())
            }
            Op::Fence(atomic) if is_seen_by_others(atomic) => {
                self.enter(false)?;
                self.world.fence(consistency(Some(atomic)));
                Ok(RuntimeValue::void())
            }
            _ => Ok(RuntimeValue::void()),
        }
    }

    /// The generic address of an access. One that states no alignment has that of its type.
    fn target(&mut self, pointer: &Operand, ty: &Type, access: &ir::Access) -> Result<u64, Stop> {
        let align = access.align.unwrap_or_else(|| self.program.layout.align(ty));
        self.address(&pointer.ty, self.value(pointer)?.scalar(), align)
    }

    /// If the access is volatile or atomic, this announces it as the source of an event and returns what it asks for.
    fn begin_event(
        &mut self,
        instruction: &Instruction,
        atomic: Option<&ir::Atomic>,
        address: u64,
    ) -> Result<Option<Consistency>, Stop> {
        let atomic = atomic.filter(|atomic| is_seen_by_others(atomic));
        let is_event = instruction.flags.has(Flag::Volatile) || atomic.is_some();
        // A read of constant memory is no event, since no thread can observe how or when it happens.
        if !is_event || self.memory.object(address).is_some_and(|object| object.is_read_only) {
            return Ok(None);
        }
        self.enter(false).map(|()| Some(consistency(atomic)))
    }

    pub(super) fn address(&mut self, ty: &Type, pointer: &Scalar, align: u64) -> Result<u64, Stop> {
        if !self.decide(pointer)?.word().is_multiple_of(align) {
            return Err(Stop::Undefined("a misaligned access"));
        }
        generic_address(ty, pointer)?.ok_or(Stop::Undefined("an address in the wrong space"))
    }

    /// Allocates local memory that lasts until the function returns, and returns its generic address.
    pub fn allocate(&mut self, size: u64, align: u64) -> Result<u64, Stop> {
        let seed = self.placement.stack_seed;
        let unit = align.max(256);
        // An alignment is a power of two, and a mask is much quicker than a division.
        let round_up = |number: u64| Some(number.checked_add(unit - 1)? & !(unit - 1));
        let span = round_up(size).and_then(|span| span.checked_add(3 * unit));
        let used = span.and_then(|span| span.checked_add(self.stack_used));
        let used = used.filter(|used| *used < self.stack_limit).ok_or(Stop::OverBudget)?;
        let lowest = if seed.is_multiple_of(2) { STACK.start + self.stack_used } else { STACK.end - used };
        let skew = if seed == 0 { 0 } else { (mix(seed, used) % unit) / align * align };
        let start = Space::Local.window() + round_up(lowest).ok_or(Stop::OverBudget)? + skew;
        let object = Object { start, size, fill: Fill::Undefined, is_read_only: false };
        self.memory.allocate(object.clone());
        self.allocas.push(object);
        self.stack_used = used;
        Ok(start)
    }

    /// Frees all but the thread's first `kept` allocas.
    pub(super) fn release_allocas(&mut self, kept: usize) {
        while self.allocas.len() > kept {
            self.allocas.pop().into_iter().for_each(|object| self.end_lifetime(&object));
        }
    }

    /// Executes `llvm.lifetime.start` or `llvm.lifetime.end`. Both leave the alloca's bytes undefined.
    pub(super) fn mark_lifetime(&mut self, address: u64, is_start: bool) {
        if let Some(object) = self.allocas[self.frame.first_alloca..].iter().find(|it| it.start == address).cloned() {
            self.end_lifetime(&object);
            if is_start {
                self.memory.allocate(object);
            }
        }
    }

    fn end_lifetime(&mut self, object: &Object) {
        self.memory.free(object.start);
        self.steps = self.steps.saturating_sub(object.size / 1024);
        if let Some(log) = &mut self.log {
            log.forget(object.start..object.end());
        }
    }

    pub(super) fn is_input(&self, address: u64) -> bool {
        self.memory.object(address).is_some_and(|object| matches!(object.fill, Fill::Input))
    }

    pub fn load(&mut self, address: u64, ty: &Type, promises: &Promises) -> Result<RuntimeValue, Stop> {
        let size = self.program.size_of_value(ty)?;
        if self.is_input(address) {
            self.make_up(address, ty, promises)?;
        }
        Ok(self.program.layout.decode(ty, &self.read(address, size as u64)?))
    }

    /// Makes up a value of a suitable type for each scalar at this address that nothing has set yet.
    pub fn make_up(&mut self, address: u64, ty: &Type, promises: &Promises) -> Result<(), Stop> {
        let layout = &self.program.layout;
        match ty.member_count() {
            Some(_) if ty.lanes().is_some() && layout.size(ty.scalar()) * 8 != u64::from(layout.width(ty)) => {
                self.make_up(address, &Type::Int(layout.width(ty) * ty.lanes().unwrap_or(1)), promises)
            }
            Some(count) => (0..count).try_for_each(|index| {
                let member = ty.member(index).unwrap_or(ty);
                self.make_up(address.wrapping_add(layout.offset(ty, index as usize)), member, promises)
            }),
            None if (0..layout.store_size(ty)).any(|offset| self.memory.is_set(address.wrapping_add(offset))) => Ok(()),
            None => {
                let Some(bits) = self.world.make_up(address, ty, promises) else { return Ok(()) };
                let whole_bytes = Type::Int(layout.store_size(ty) as u32 * 8);
                Ok(self.memory.supply(address, &layout.encode(&whole_bytes, &Scalar::exact(bits).into()))?)
            }
        }
    }

    pub(super) fn store(&mut self, address: u64, ty: &Type, value: &RuntimeValue) -> Result<(), Stop> {
        self.program.size_of_value(ty)?;
        self.write(address, &self.program.layout.encode(ty, value))
    }

    /// Charges steps for an access of `size` bytes. An access that is too large for any budget fails without being
    /// charged, so that the run does not seem to need only more steps.
    pub(super) fn spend_on_bytes(&mut self, size: u64) -> Result<(), Stop> {
        if size > LARGEST_ACCESS { Err(Stop::OverBudget) } else { self.spend(size / 8) }
    }

    pub(super) fn read(&mut self, address: u64, size: u64) -> Result<Bytes, Stop> {
        self.spend_on_bytes(size)?;
        let mut bytes = smallvec![UNDEF; size as usize];
        if size > 0 {
            self.memory.read(address, &mut bytes)?;
        }
        self.note(address, &bytes, false);
        Ok(bytes)
    }

    pub(super) fn write(&mut self, address: u64, bytes: &[Byte]) -> Result<(), Stop> {
        self.spend(bytes.len() as u64 / 8)?;
        if !bytes.is_empty() {
            self.memory.write(address, bytes)?;
        }
        self.note(address, bytes, true);
        Ok(())
    }

    fn note(&mut self, address: u64, bytes: &[Byte], is_write: bool) {
        if self.is_shared_in_block(address) && !bytes.is_empty() {
            self.report_touch(address, bytes, is_write);
        }
        if let Some(log) = &mut self.log {
            log.note(self.program, self.frame.at, address..address + bytes.len() as u64, is_write);
        }
    }

    /// What `atomicrmw` stores in one lane.
    fn update(&self, op: RmwOp, ty: &Type, old: &Scalar, operand: &Scalar) -> Result<Scalar, Stop> {
        use {BinaryOp::*, IntPredicate::*};
        let (width, none) = (self.program.layout.width(ty), Flags::default());
        let (zero, one) = (&Scalar::exact(0), &Scalar::exact(1));
        let integer = |op, a: &Scalar, b: &Scalar| binary(op, none, width, a, b);
        let is = |predicate, a: &Scalar, b: &Scalar| compare(predicate, none, width, a, b);
        let either = |condition, then: Scalar, otherwise: Scalar| {
            Ok(select(&condition, &then.into(), &otherwise.into()).scalar().clone())
        };
        // PTX's atomic additions flush subnormals, whatever the function's mode.
        let unit = float_unit(ty, FloatMode { flushes_float: true, flushes_others: true, ..self.frame.float_mode });
        let named = |name| match unit {
            Some(unit) => unit.intrinsic(name, width, &[old, operand]),
            None => intrinsic(name, width, width, &[old, operand]),
        };
        let result = match op {
            RmwOp::Xchg => Some(operand.clone()),
            RmwOp::Add => return integer(Add, old, operand),
            RmwOp::Sub => return integer(Sub, old, operand),
            RmwOp::And => return integer(And, old, operand),
            RmwOp::Or => return integer(Or, old, operand),
            RmwOp::Xor => return integer(Xor, old, operand),
            RmwOp::Nand => return integer(Xor, &integer(And, old, operand)?, &Scalar::exact(Integer::mask(width))),
            RmwOp::UincWrap => return either(is(Uge, old, operand), zero.clone(), integer(Add, old, one)?),
            RmwOp::UdecWrap => {
                let wraps = binary(Or, none, 1, &is(Eq, old, zero), &is(Ugt, old, operand))?;
                return either(wraps, operand.clone(), integer(Sub, old, one)?);
            }
            RmwOp::UsubCond => return either(is(Uge, old, operand), integer(Sub, old, operand)?, old.clone()),
            RmwOp::UsubSat => named("usub.sat"),
            RmwOp::Max => named("smax"),
            RmwOp::Min => named("smin"),
            RmwOp::Umax => named("umax"),
            RmwOp::Umin => named("umin"),
            RmwOp::Fadd => unit.map(|unit| unit.binary(FAdd, old, operand)),
            RmwOp::Fsub => unit.map(|unit| unit.binary(FSub, old, operand)),
            RmwOp::Fmax => named("maxnum"),
            RmwOp::Fmin => named("minnum"),
            RmwOp::Fmaximum => named("maximum"),
            RmwOp::Fminimum => named("minimum"),
            RmwOp::Fmaximumnum => named("maximumnum"),
            RmwOp::Fminimumnum => named("minimumnum"),
        };
        result.ok_or_else(|| Stop::Unsupported(format!("`atomicrmw {op}` on `{ty}` is not modelled")))
    }
}

/// What an access or a fence asks for. One that is only volatile asks for no ordering and no scope.
pub(super) fn consistency(atomic: Option<&ir::Atomic>) -> Consistency {
    let (ordering, scope) = atomic.map(|it| (it.ordering, Scope::from_ir(it.scope.as_deref()))).unzip();
    Consistency { ordering, scope, proxy: Proxy::Generic }
}

pub(super) fn is_seen_by_others(atomic: &ir::Atomic) -> bool {
    atomic.ordering != Ordering::Unordered && Scope::from_ir(atomic.scope.as_deref()) != Scope::Thread
}
