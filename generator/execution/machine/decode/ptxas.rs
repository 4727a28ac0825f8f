//! The places where ptxas departs from the ISA in a way that code from LLVM can meet. `run --cross-check` finds them.

use super::Decoder;
use crate::execution::machine::code::{Op, Operand};
use crate::execution::machine::convert::Conversion;
use crate::execution::machine::integer::{IntegerKind, IntegerOp, Part};
use crate::execution::machine::types::{Class, Type};

const S16: Type = Type::scalar(Class::Signed, 16);

/// Whether ptxas relies on the sign of a first or second operand that is the result of a 16-bit `abs` or `neg`.
fn relies_on_sign(op: &Op, producer: IntegerKind) -> bool {
    use IntegerKind::*;
    match op {
        Op::Integer(op) => op.ty == S16 && matches!(op.kind, Shr | Div | Rem | Sad | Mad(Part::Hi | Part::Wide)),
        Op::Convert(Conversion { to, from, .. }) if to.format().is_none() => *from == S16 && to.bits > 16,
        // ptxas assumes that an absolute value is the same whether it is read as signed or unsigned.
        Op::Convert(Conversion { from, .. }) => producer == Abs && *from == Type::scalar(Class::Unsigned, 16),
        Op::Compare(comparison) => comparison.ty == S16 && !comparison.relation.is_equality(),
        _ => false,
    }
}

impl Decoder<'_> {
    /// Returns the operands that an instruction is to read if they come from a 16-bit `abs` or `neg`. ptxas computes
    /// those in 32 bits, and takes the result to be sign-extended. For -32768 it is not, so an instruction that relies
    /// on the sign sees +32768.
    pub(super) fn after_negation(&mut self, op: &Op, outputs: &[Operand], inputs: &[Operand]) -> Box<[Operand]> {
        let mut inputs = Box::<[Operand]>::from(inputs);
        for input in inputs.iter_mut().take(2).filter(|input| input.width == 16) {
            if self.negations.get(&input.slot).is_some_and(|producer| relies_on_sign(op, *producer)) {
                *input = self.step(Op::UnwrappedNegation, 16, &[*input]);
            }
        }
        let is_zero = |it: &Operand| self.zeros.contains(&it.slot) || self.constants.get(&0) == Some(&it.slot);
        let starts_with_zero = inputs.first().is_some_and(is_zero);
        let producer = match (op, outputs, &inputs[..]) {
            (Op::Integer(IntegerOp { kind: IntegerKind::Sub, ty: S16, .. }), ..) if starts_with_zero => {
                Some(IntegerKind::Neg)
            }
            (Op::Integer(IntegerOp { kind: kind @ (IntegerKind::Abs | IntegerKind::Neg), ty: S16, .. }), ..) => {
                Some(*kind)
            }
            (Op::Move, [_], [input]) if input.width == 16 => self.negations.get(&input.slot).copied(),
            _ => None,
        };
        for output in outputs.iter().filter(|output| output.width == 16) {
            match starts_with_zero && matches!(op, Op::Move) && self.guard.is_none() {
                true => self.zeros.insert(output.slot),
                false => self.zeros.remove(&output.slot),
            };
            match producer {
                Some(kind) => self.negations.insert(output.slot, kind),
                None => self.negations.remove(&output.slot),
            };
        }
        inputs
    }
}
