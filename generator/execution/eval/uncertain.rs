//! The fast path for floats of which every bit is uncertain. They are common: front ends allow fusing by default, and
//! all that follows from a fusable product is uncertain.

use super::decode::{DecodedBlock, Kind, Source, Step};
use super::quick::arithmetic;
use super::{Number, RuntimeValue, Scalar, Thread};
use crate::execution::machine::{Word, mask};
use crate::languages::ir::{BinaryOp, BlockId, Flag, FloatType};
use smallvec::SmallVec;

/// Whether the product needed no rounding, or `None` where an underflow could hide the error.
fn is_exact_product(format: FloatType, factors: [u64; 2], product: u64) -> Option<bool> {
    let [a, b, product] = [factors[0], factors[1], product].map(|bits| Number { format, bits }.value());
    match format {
        _ if a == 0.0 || b == 0.0 => Some(true),
        FloatType::Float => Some(a * b == product),
        _ => (product.is_finite() && product.abs() > 1e-250).then(|| a.mul_add(b, -product) == 0.0),
    }
}

impl Thread<'_, '_> {
    /// Reads an operand that is exact, or that has 32 or 64 bits which are all uncertain.
    fn uncertain_word(&self, source: Source, width: u32) -> Option<Word> {
        let Source::Local(local) = source else { return self.word(source).map(Word::exact) };
        let scalar = self.locals[self.frame.first_local + local].scalar();
        let is_uncertain = matches!(width, 32 | 64) && scalar.uncertain().word() == mask(width);
        let uncertain = if is_uncertain { mask(width) } else { 0 };
        (is_uncertain || scalar.is_exact()).then(|| Word { bits: scalar.bits.word(), undefined: 0, uncertain })
    }

    /// Executes a step that the path for exact words has declined, or returns `None` to decline it too.
    pub(super) fn run_uncertain_step(&mut self, step: &Step) -> Option<()> {
        let word = match step.kind {
            Kind::Float { op, format, flags, operands: [a, b] } => {
                let (float_mode, width) = (self.frame.float_mode.with(flags), format.bits());
                if float_mode.changes_values() {
                    return None;
                }
                let (a, b) = (self.uncertain_word(a, width)?, self.uncertain_word(b, width)?);
                let bits = arithmetic(op, format, a.bits, b.bits)?;
                let may_be_fused = op == BinaryOp::FMul && float_mode.flags.has(Flag::Contract);
                let is_exact = a.is_exact()
                    && b.is_exact()
                    && (!may_be_fused || is_exact_product(format, [a.bits, b.bits], bits)?);
                Word { bits, undefined: 0, uncertain: if is_exact { 0 } else { mask(width) } }
            }
            Kind::Resize { from, to, operand, flags, .. } if from == to && flags.is_empty() => {
                self.uncertain_word(operand, from)?
            }
            Kind::Load(ref slot) if matches!(slot.size, 4 | 8) && step.promises.is_empty() => {
                let word = self.memory.load_settled(self.locate(slot)?, slot.size)?;
                if word.undefined != 0 || word.uncertain != mask(8 * slot.size as u32) {
                    return None;
                }
                self.steps -= slot.size as u64 / 8;
                word
            }
            Kind::Store(ref slot, value) => {
                self.memory
                    .store(self.locate(slot)?, slot.size, self.uncertain_word(value, 8 * slot.size as u32)?)
                    .ok()?;
                self.steps -= slot.size as u64 / 8;
                return Some(());
            }
            _ => return None,
        };
        let like = &self.uncertain_scalars[usize::from(word.uncertain == u64::MAX)];
        let scalar = if word.is_exact() { Scalar::exact(word.bits) } else { like.with_bits(word.bits) };
        self.assign(step.result, scalar.into());
        Some(())
    }

    /// Assigns the block's phis on the fast path, whether or not their values are exact.
    pub(super) fn take_uncertain_phis(&mut self, block: &DecodedBlock, previous: BlockId) -> Option<()> {
        let (_, moves) = block.edges.iter().find(|(from, _)| *from == previous)?;
        let value = |source: Source| match source {
            Source::Local(local) => self.locals[self.frame.first_local + local].clone(),
            Source::Constant(bits) => Scalar::exact(bits).into(),
        };
        let values: SmallVec<[RuntimeValue; 8]> = moves.iter().map(|(_, source)| value(*source)).collect();
        moves.iter().zip(values).for_each(|((local, _), value)| self.assign(Some(*local), value));
        Some(())
    }
}
