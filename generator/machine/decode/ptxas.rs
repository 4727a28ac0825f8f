//! Where ptxas departs from the ISA in a way that code from LLVM can meet. Found by `run --cross-check`.

use super::{Decoder, Tokens};
use crate::machine::code::{Op, Operand};
use crate::machine::integer::{IntegerKind, Part};
use crate::machine::literal::Literal;
use crate::machine::types::{Class, Type};

const S16: Type = Type::scalar(Class::Signed, 16);

/// Whether it sign-extends its first two operands from 16 bits, or compares them as signed.
fn relies_on_sign(op: &Op) -> bool {
    use IntegerKind::*;
    match op {
        Op::Integer(op) => op.ty == S16 && matches!(op.kind, Shr | Div | Rem | Mad(Part::Hi | Part::Wide)),
        Op::Convert(conversion) => {
            conversion.from == S16 && conversion.to.bits > 16 && conversion.to.format().is_none()
        }
        Op::Compare(comparison) => comparison.ty == S16 && !comparison.relation.is_equality(),
        _ => false,
    }
}

/// For some constant positions and lengths beyond the width, ptxas gives other results than for the same in a register.
pub fn misreads_constants(kind: IntegerKind, ty: Type, operands: &[Tokens]) -> bool {
    let constant = |index: usize| operands.get(index).and_then(|tokens| Literal::integer(tokens));
    let reaches = |index, least: u32| constant(index).is_some_and(|value| value >= least.into());
    match kind {
        IntegerKind::Bfe => ty.is_signed() && reaches(2, ty.bits),
        IntegerKind::Bfi => constant(3).is_some() && reaches(4, ty.bits + 1),
        IntegerKind::Szext { clamps } => clamps && reaches(2, ty.bits),
        _ => false,
    }
}

impl Decoder<'_> {
    /// ptxas computes `abs.s16` and `neg.s16` in 32 bits, and takes the result to be sign-extended. For -32768 it is not,
    /// so what relies on that sees +32768. Gives the operands that the instruction is to read instead.
    pub(super) fn after_negation(&mut self, op: &Op, outputs: &[Operand], inputs: &[Operand]) -> Box<[Operand]> {
        let mut inputs = Box::<[Operand]>::from(inputs);
        if !self.negations.is_empty() && relies_on_sign(op) {
            for input in inputs.iter_mut().take(2) {
                if self.negations.contains(&input.slot) {
                    *input = self.step(Op::UnwrappedNegation, 16, &[*input]);
                }
            }
        }
        let is_negation = match op {
            Op::Integer(op) => op.ty == S16 && matches!(op.kind, IntegerKind::Abs | IntegerKind::Neg),
            Op::Move => {
                matches!((outputs, &inputs[..]), ([_], [input]) if input.width == 16 && self.negations.contains(&input.slot))
            }
            _ => false,
        };
        for output in outputs {
            match is_negation {
                true => self.negations.insert(output.slot),
                false => !self.negations.is_empty() && self.negations.remove(&output.slot),
            };
        }
        inputs
    }
}
