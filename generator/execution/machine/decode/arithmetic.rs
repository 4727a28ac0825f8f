//! Decodes moves, and integer and bit instructions.

use super::operands::{Operands, elements};
use super::{Decoder, Tokens};
use crate::execution::machine::code::{Op, Operand};
use crate::execution::machine::integer::{IntegerKind, IntegerOp, Part};
use crate::execution::machine::literal::Literal;
use crate::execution::machine::modifiers::Modifiers;
use crate::execution::machine::types::{Class, Type};

/// Takes the mode: true for `.clamp`, false for `.wrap`, and `None` if neither is given.
fn clamps(modifiers: &mut Modifiers) -> Option<bool> {
    modifiers.one_of(&["clamp", "wrap"]).map(|mode| mode == "clamp")
}

impl<'t> Decoder<'t> {
    pub(super) fn mov(&mut self, _: &str, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        let (ty, [to, from]) = (modifiers.ty()?, operands) else { return None };
        let width = ty.width() * modifiers.vector_length() as u32;
        let mut side = |tokens: Tokens<'t>, is_output: bool| -> Option<Operands> {
            let listed = width.checked_div(elements(tokens).len() as u32).filter(|bits| *bits > 0)?;
            let part = if listed == ty.width() { ty } else { Type::scalar(Class::Bits, listed) };
            let parts = self.vector(tokens, (!is_output).then_some(part))?;
            let bits = width / parts.len() as u32;
            let fits = bits <= 64 && bits * parts.len() as u32 == width && width <= 128;
            fits.then(|| parts.iter().map(|part| Operand { width: bits as u8, ..*part }).collect())
        };
        let (outputs, inputs) = (side(to, true)?, side(from, false)?);
        self.emit(Op::Move, &outputs, &inputs);
        Some(())
    }

    pub(super) fn arithmetic(
        &mut self,
        mnemonic: &str,
        modifiers: &mut Modifiers,
        operands: &[Tokens<'t>],
    ) -> Option<()> {
        use IntegerKind::*;
        let ty = modifiers.ty().filter(|ty| ty.width() <= 64)?;
        if ty.format().is_some() {
            return self.float(mnemonic, ty, modifiers, operands);
        }
        if modifiers.flag("cc") {
            return self.with_carry(mnemonic, true, ty, modifiers, operands);
        }
        let (word, is_word) = (Type::U32, ty.bits == 32);
        let (kind, types): (_, &[Type]) = match mnemonic {
            "addc" | "subc" | "madc" => return self.with_carry(mnemonic, false, ty, modifiers, operands),
            "add" => (Add, &[ty, ty]),
            "sub" => (Sub, &[ty, ty]),
            "mul" => (Mad(modifiers.parsed()?), &[ty, ty]),
            "mad" => match modifiers.parsed()? {
                Part::Wide => (Mad(Part::Wide), &[ty, ty, ty.doubled()]),
                part => (Mad(part), &[ty, ty, ty]),
            },
            "mul24" if is_word => (Mad24(modifiers.parsed()?), &[ty, ty]),
            "mad24" if is_word => (Mad24(modifiers.parsed()?), &[ty, ty, ty]),
            "dp4a" => (Dot { terms: 4, first_byte: 0, is_b_signed: modifiers.ty()?.is_signed() }, &[word; 3]),
            "dp2a" => {
                let first_byte = if modifiers.parsed::<Part>()? == Part::Hi { 2 } else { 0 };
                (Dot { terms: 2, first_byte, is_b_signed: modifiers.ty()?.is_signed() }, &[word; 3])
            }
            "sad" => (Sad, &[ty, ty, ty]),
            "div" => (Div, &[ty, ty]),
            "rem" => (Rem, &[ty, ty]),
            "abs" => (Abs, &[ty]),
            "neg" => (Neg, &[ty]),
            "min" => (Min, &[ty, ty]),
            "max" => (Max, &[ty, ty]),
            "and" => (IntegerKind::AND, &[ty, ty]),
            "or" => (IntegerKind::OR, &[ty, ty]),
            "xor" => (IntegerKind::XOR, &[ty, ty]),
            "not" => (IntegerKind::NOT, &[ty]),
            "lop3" => (Logic(u8::try_from(Literal::integer(operands.last()?)?).ok()?), &[ty; 4]),
            "cnot" => (Cnot, &[ty]),
            "shl" => (Shl, &[ty, word]),
            "shr" => (Shr, &[ty, word]),
            "shf" => {
                (Funnel { is_left: modifiers.one_of(&["l", "r"])? == "l", clamps: clamps(modifiers)? }, &[word; 3])
            }
            "prmt" => (Prmt(modifiers.parsed()), &[word; 3]),
            "bfe" => (Bfe, &[ty, word, word]),
            "bfi" => (Bfi, &[ty, ty, word, word]),
            "brev" => (Brev, &[ty]),
            "szext" => (Szext { clamps: clamps(modifiers)? }, &[word; 2]),
            "bmsk" => (Bmsk { clamps: clamps(modifiers)? }, &[word; 2]),
            "popc" => (Popc, &[ty]),
            "clz" => (Clz, &[ty]),
            "bfind" => (Bfind { gives_shift: modifiers.flag("shiftamt") }, &[ty]),
            "fns" => (Fns, &[word; 3]),
            _ => return None,
        };
        let saturates = matches!(kind, Add | Sub | Mad(Part::Hi) | Mad24(Part::Hi)) && modifiers.flag("sat");
        let is_relu = matches!(kind, Min | Max) && modifiers.flag("relu");
        self.simple(Op::Integer(IntegerOp { kind, ty, saturates, is_relu }), operands, types)
    }

    /// Decodes an instruction that uses the carry flag. As on the GPU, the flag after a subtraction is the carry of
    /// adding the complement: set if nothing was borrowed.
    fn with_carry(
        &mut self,
        mnemonic: &str,
        sets_carry: bool,
        ty: Type,
        modifiers: &mut Modifiers,
        operands: &[Tokens<'t>],
    ) -> Option<()> {
        let (result, operands) = operands.split_first()?;
        let (name, reads_carry) = mnemonic.strip_suffix('c').map_or((mnemonic, false), |name| (name, true));
        let (a, b) = match (name, &self.inputs(operands, [ty; 3].get(..operands.len())?)?[..]) {
            ("add" | "sub", [a, b]) => (*a, *b),
            ("mad", [a, b, c]) => {
                let multiply = IntegerOp::new(IntegerKind::Mad(modifiers.parsed()?), ty);
                (self.step(Op::Integer(multiply), ty.bits, &[*a, *b]), *c)
            }
            _ => return None,
        };
        let subtracts = name == "sub";
        let carry = if reads_carry { self.carry } else { self.constant(subtracts.into(), 1) };
        let outputs = [self.output(result)?, self.carry];
        self.emit(Op::Carry { ty, subtracts }, &outputs[..1 + usize::from(sets_carry)], &[a, b, carry]);
        Some(())
    }
}
