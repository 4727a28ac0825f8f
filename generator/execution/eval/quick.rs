//! The fast path, which executes decoded steps on exact words. Wherever there might be poison, undefined behaviour or
//! several right results, it changes nothing and returns `None`, and the general evaluator executes that instruction.

use super::decode::{DecodedBlock, Kind, Slot, Source, Step, Term};
use super::{Number, Promises, Scalar, Thread, float_operations, integer_operations};
use crate::execution::machine::{Space, Word, mask};
use crate::languages::ir::{BinaryOp, BlockId, Flag, Flags, FloatType, IntPredicate};
use smallvec::SmallVec;

#[inline(always)]
pub fn signed(bits: u64, width: u32) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

#[inline(always)]
fn generic(space: Option<Space>, address: u64) -> Option<u64> {
    match space {
        Some(space) => space.generic(address),
        None => Some(address),
    }
}

#[inline(always)]
pub fn kept(promises: &[Promises], bits: u64) -> Option<u64> {
    (promises.is_empty() || promises.iter().all(|promises| promises.allow_bits(&bits.into()))).then_some(bits)
}

#[inline(always)]
fn binary(op: BinaryOp, flags: Flags, width: u32, a: u64, b: u64) -> Option<u64> {
    use BinaryOp::*;
    let (x, y) = (signed(a, width), signed(b, width));
    let bits = match op {
        Shl | LShr | AShr if b >= width.into() => return None,
        SDiv | SRem if y == -1 => return None,
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << b,
        LShr => a >> b,
        AShr => (x >> b) as u64,
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        SDiv => x.checked_div(y)? as u64,
        SRem => x.checked_rem(y)? as u64,
        _ => return None,
    } & mask(width);
    if flags.is_empty() {
        return Some(bits);
    }
    let result = signed(bits, width);
    let (is_signed_right, is_unsigned_right) = match op {
        Add => (x.checked_add(y) == Some(result), a.checked_add(b) == Some(bits)),
        Sub => (x.checked_sub(y) == Some(result), a >= b),
        Mul => (x.checked_mul(y) == Some(result), a.checked_mul(b) == Some(bits)),
        Shl => (result >> b == x, bits >> b == a),
        // These operations have one flag each, `disjoint` or `exact`.
        Or => return (a & b == 0).then_some(bits),
        LShr | AShr => return (a >> b << b == a).then_some(bits),
        _ => return (bits.wrapping_mul(b) & mask(width) == a).then_some(bits),
    };
    ((is_signed_right || !flags.has(Flag::Nsw)) && (is_unsigned_right || !flags.has(Flag::Nuw))).then_some(bits)
}

#[inline(always)]
fn compare(predicate: IntPredicate, flags: Flags, width: u32, a: u64, b: u64) -> Option<u64> {
    let (x, y) = (signed(a, width), signed(b, width));
    let order = if integer_operations::is_signed(predicate) { x.cmp(&y) } else { a.cmp(&b) };
    (!flags.has(Flag::SameSign) || x ^ y >= 0).then_some(integer_operations::holds(predicate, order).into())
}

#[inline(always)]
fn resize(is_signed: bool, flags: Flags, from: u32, to: u32, a: u64) -> Option<u64> {
    let x = signed(a, from);
    let bits = if is_signed { x as u64 } else { a } & mask(to);
    let is_poison = (flags.has(Flag::Nuw) && bits != a)
        || (flags.has(Flag::Nsw) && signed(bits, to) != x)
        || (flags.has(Flag::NNeg) && x < 0);
    (!is_poison).then_some(bits)
}

/// Computes in double precision. A double has more than twice the digits of a float, so rounding twice is harmless.
pub fn arithmetic(op: BinaryOp, format: FloatType, a: u64, b: u64) -> Option<u64> {
    let [a, b] = [a, b].map(|bits| Number { format, bits }.value());
    let value = match op {
        BinaryOp::FAdd => a + b,
        BinaryOp::FSub => a - b,
        BinaryOp::FMul => a * b,
        BinaryOp::FDiv => a / b,
        _ => return None,
    };
    (!value.is_nan())
        .then(|| if format == FloatType::Double { value.to_bits() } else { (value as f32).to_bits().into() })
}

impl Thread<'_, '_> {
    #[inline(always)]
    pub(super) fn word(&self, source: Source) -> Option<u64> {
        match source {
            Source::Local(local) => self.locals[self.frame.first_local + local].exact_word(),
            Source::Constant(bits) => Some(bits),
        }
    }

    /// Executes steps from `index` on. Returns the index of the first step that needs the general evaluator, which is
    /// the terminator if no earlier one does.
    #[inline(always)]
    pub(super) fn run_quickly(&mut self, steps: &[Step], mut index: usize) -> usize {
        loop {
            let step = &steps[index];
            match (self.compute_quickly(step), step.result) {
                (Some(bits), Some(local)) => self.locals[self.frame.first_local + local].set_word(bits),
                (None, _) if index + 1 == steps.len() || self.run_uncertain_step(step).is_none() => return index,
                _ => {}
            }
            index += 1;
        }
    }

    pub(super) fn take_phis_quickly(&mut self, block: &DecodedBlock, previous: BlockId) -> Option<()> {
        let (_, moves) = block.edges.iter().find(|(from, _)| *from == previous)?;
        let mut words = SmallVec::<[u64; 16]>::new();
        for (_, source) in moves {
            words.push(self.word(*source)?);
        }
        for ((local, _), bits) in moves.iter().zip(&words) {
            self.locals[self.frame.first_local + local].set_word(*bits);
        }
        Some(())
    }

    /// Computes a step's result on the fast path. A step with no result gives an arbitrary word.
    #[inline(always)]
    fn compute_quickly(&mut self, step: &Step) -> Option<u64> {
        match step.kind {
            Kind::Binary { op, flags, width, operands: [a, b] } => {
                binary(op, flags, width, self.word(a)?, self.word(b)?)
            }
            Kind::Compare { predicate, flags, width, operands: [a, b] } => {
                compare(predicate, flags, width, self.word(a)?, self.word(b)?)
            }
            Kind::Resize { is_signed, flags, from, to, operand } => {
                resize(is_signed, flags, from, to, self.word(operand)?)
            }
            Kind::Float { op, format, flags, operands: [a, b] } => {
                let float_mode = self.frame.float_mode.with(flags);
                if float_mode.changes_values() || (op == BinaryOp::FMul && float_mode.flags.has(Flag::Contract)) {
                    return None;
                }
                arithmetic(op, format, self.word(a)?, self.word(b)?)
            }
            Kind::ToFloat { is_signed, flags, width, format, operand } if !self.frame.float_mode.changes_values() => {
                let bits = resize(is_signed, flags, width, 64, self.word(operand)?)?;
                Some(match (format, is_signed) {
                    (FloatType::Double, true) => (bits as i64 as f64).to_bits(),
                    (FloatType::Double, false) => (bits as f64).to_bits(),
                    (_, true) => (bits as i64 as f32).to_bits().into(),
                    (_, false) => (bits as f32).to_bits().into(),
                })
            }
            Kind::FloatCompare { predicate, format, operands: [a, b] } if !self.frame.float_mode.changes_values() => {
                let [a, b] = [self.word(a)?, self.word(b)?].map(|bits| Number { format, bits }.value());
                Some(float_operations::holds(predicate, Some(a.partial_cmp(&b)?)).into())
            }
            Kind::Select { is_float, condition, choices } if !(is_float && self.frame.float_mode.changes_values()) => {
                self.word(choices[self.word(condition)? as usize])
            }
            Kind::Intrinsic { ref name, width, result_width, ref operands } => {
                kept(&step.promises, self.integer_intrinsic(name, width, result_width, operands)?)
            }
            Kind::Offset { base, space, is_unsigned, ref terms } => self.offset(base, space, is_unsigned, terms),
            Kind::Cast { pointer, from, to } => {
                let address = generic(from, self.word(pointer).filter(|bits| *bits != 0)?)?;
                to.is_none_or(|space| space == Space::of(address)).then(|| address - to.map_or(0, Space::window))
            }
            Kind::Alloca { size, align, space } => {
                Some(self.allocate(size, align).ok()? - space.map_or(0, Space::window))
            }
            Kind::Lifetime { pointer, space, is_start } => {
                self.mark_lifetime(generic(space, self.word(pointer)?)?, is_start);
                Some(0)
            }
            Kind::Load(ref slot) => {
                let word = self.memory.load_settled(self.locate(slot)?, slot.size).filter(|word| word.is_exact())?;
                let bits = kept(&step.promises, word.bits)?;
                self.steps -= slot.size as u64 / 8;
                Some(bits)
            }
            Kind::Store(ref slot, value) => {
                self.memory.store(self.locate(slot)?, slot.size, Word::exact(self.word(value)?)).ok()?;
                self.steps -= slot.size as u64 / 8;
                Some(0)
            }
            Kind::Nothing => Some(0),
            _ => None,
        }
    }

    /// The generic address of an aligned access that need not be logged or reported, and that the budget has room for.
    #[inline(always)]
    pub(super) fn locate(&self, slot: &Slot) -> Option<u64> {
        let address = self.word(slot.pointer)?;
        if address & slot.align.wrapping_sub(1) != 0 || self.log.is_some() || self.steps == 0 {
            return None;
        }
        generic(slot.space, address).filter(|address| !self.is_shared_in_block(*address))
    }

    /// Computes a `getelementptr`. No flag but `nuw` matters while the address stays within its object.
    fn offset(&self, base: Source, space: Option<Space>, is_unsigned: bool, terms: &[Term]) -> Option<u64> {
        let mut address = generic(space, self.word(base).filter(|bits| *bits != 0)?)?;
        let object = self.memory.object(address)?;
        for term in terms {
            let offset = signed(self.word(term.index)?, term.width).checked_mul(term.stride)?;
            address = address.checked_add_signed(offset)?;
            if !(object.start..=object.end()).contains(&address) || (is_unsigned && offset < 0) {
                return None;
            }
        }
        Some(address - space.map_or(0, Space::window))
    }

    fn integer_intrinsic(&self, name: &str, width: u32, result_width: u32, operands: &[Source]) -> Option<u64> {
        let mut scalars = [Scalar::POISON; 3];
        for (scalar, source) in scalars.iter_mut().zip(operands) {
            *scalar = Scalar::exact(self.word(*source)?);
        }
        let result =
            integer_operations::intrinsic(name, width, result_width, scalars.each_ref().get(..operands.len())?)?;
        result.is_exact().then(|| result.bits.word())
    }
}
