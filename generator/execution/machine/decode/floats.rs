//! Decodes floating-point instructions, conversions, comparisons and selections.

use super::operands::{Operands, elements};
use super::{Decoder, Tokens};
use crate::execution::machine::code::{Op, Operand};
use crate::execution::machine::compare::{Comparison, Relation};
use crate::execution::machine::convert::Conversion;
use crate::execution::machine::float::{Clamp, FloatKind, FloatOp, Rounding};
use crate::execution::machine::format::{Format, NEAREST};
use crate::execution::machine::integer::{IntegerKind, IntegerOp};
use crate::execution::machine::microscaling::{MicroConversion, MicroFormat};
use crate::execution::machine::modifiers::Modifiers;
use crate::execution::machine::types::{Class, Type};
use crate::execution::machine::value::mask;
use itertools::Either::{Left, Right};
use rustc_apfloat::Round;

fn round(name: &str) -> Option<Round> {
    match name {
        "rn" => Some(NEAREST),
        "rz" => Some(Round::TowardZero),
        "rm" => Some(Round::TowardNegative),
        "rp" => Some(Round::TowardPositive),
        _ => None,
    }
}

fn clamp(modifiers: &mut Modifiers) -> Clamp {
    modifiers.one_of(&["sat", "relu"]).map_or(Clamp::None, |name| if name == "sat" { Clamp::Unit } else { Clamp::Relu })
}

fn integer(kind: IntegerKind, ty: Type) -> Op {
    Op::Integer(IntegerOp::new(kind, ty))
}

impl<'t> Decoder<'t> {
    pub(super) fn float(
        &mut self,
        mnemonic: &str,
        ty: Type,
        modifiers: &mut Modifiers,
        operands: &[Tokens<'t>],
    ) -> Option<()> {
        use FloatKind::*;
        let mut op = FloatOp::new(mnemonic.parse().ok()?, ty)?;
        op.flushes = modifiers.flag("ftz");
        match op.kind {
            Abs | Neg => {}
            Min | Max => {
                op.propagates_nan = modifiers.flag("NaN");
                op.takes_magnitudes = modifiers.flag("abs");
                if let ([result, a, b, c], Format::F32, 1) = (operands, op.format, ty.lanes) {
                    let (result, inputs) = (self.output(result)?, self.inputs(&[a, b, c], &[ty; 3])?);
                    let first = self.step(Op::Float(op), ty.bits, &inputs[..2]);
                    self.emit(Op::Float(op), &[result], &[first, inputs[2]]);
                    return Some(());
                }
                op.xors_signs = modifiers.flag("xorsign");
                if op.xors_signs != op.takes_magnitudes {
                    return None;
                }
            }
            Add | Sub | Mul => {
                op.rounding = modifiers.take(round).map_or(Rounding::Default, Rounding::Stated);
                op.clamp = clamp(modifiers);
            }
            Fma => (op.rounding, op.clamp) = (Rounding::Stated(modifiers.take(round)?), clamp(modifiers)),
            _ if modifiers.one_of(&["approx", "full"]).is_some() => op.rounding = Rounding::Approximate,
            Rcp | Rsqrt if modifiers.flag("nominal") => op.rounding = Rounding::Nominal,
            Div | Rcp | Sqrt => op.rounding = Rounding::Stated(modifiers.take(round)?),
            _ => return None,
        }
        self.simple(Op::Float(op), operands, &[ty; 3][..op.operand_count()])
    }

    pub(super) fn cvt(&mut self, _: &str, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        if modifiers.flag("pack") {
            return self.pack(modifiers, operands);
        }
        if modifiers.has::<MicroFormat>() {
            return self.cvt_micro(modifiers, operands);
        }
        let is_to_tf32 = modifiers.flag("tf32");
        let to = if is_to_tf32 { Type::scalar(Class::Float(Format::F32), 32) } else { modifiers.ty()? };
        let from = modifiers.ty().filter(|from| from.width().max(to.width()) <= 64 && from.lanes <= to.lanes)?;
        let integral = modifiers.take(|name| round(name.strip_suffix('i')?));
        let away = || (is_to_tf32 && modifiers.flag("rna")).then_some(Round::NearestTiesToAway);
        let conversion = Conversion {
            to,
            from,
            round: integral.or_else(away).or_else(|| modifiers.take(round)).unwrap_or(NEAREST),
            is_to_integral: integral.is_some(),
            is_to_tf32,
            flushes: modifiers.flag("ftz"),
            clamp: clamp(modifiers),
            stays_finite: modifiers.flag("satfinite"),
        };
        self.simple(Op::Convert(conversion), operands, &[from; 2][..(to.lanes / from.lanes) as usize])
    }

    /// Decodes a conversion to or from a microscaling format. The first type in the opcode is the result's.
    fn cvt_micro(&mut self, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        let mut side = || modifiers.take(|name| name.parse().ok().map(Left).or_else(|| Type::parse(name).map(Right)));
        let (format, wide, narrows): (MicroFormat, _, _) = match (side()?, side()?) {
            (Left(format), Right(wide)) => (format, wide, true),
            (Right(wide), Left(format)) => (format, wide, false),
            _ => return None,
        };
        let (is_relu, stays_finite) = (modifiers.flag("relu"), modifiers.flag("satfinite"));
        let conversion =
            MicroConversion { format, wide, narrows, round: modifiers.take(round)?, is_relu, stays_finite };
        if !conversion.is_valid() {
            return None;
        }
        let from = if narrows { wide } else { format.pair() };
        self.simple(Op::ConvertMicro(conversion), operands, &[from; 2][..(2 / from.lanes) as usize])
    }

    /// Decodes `setp` and `set` as a comparison, then the logic with a third operand, and then for `set` a selection.
    pub(super) fn comparison(
        &mut self,
        mnemonic: &str,
        modifiers: &mut Modifiers,
        operands: &[Tokens<'t>],
    ) -> Option<()> {
        let ([results, a, b], third) = operands.split_first_chunk()?;
        let result_type = if mnemonic == "set" { Some(modifiers.ty()?) } else { None };
        let ty = modifiers.ty().filter(|ty| ty.width() <= 64)?;
        let comparison = Comparison { relation: modifiers.take(Relation::parse)?, ty, flushes: modifiers.flag("ftz") };
        let inputs = self.inputs(&[a, b], &[ty, ty])?;
        let results: Operands = elements(results).iter().map(|result| self.output(result)).collect::<Option<_>>()?;
        let logic = match (modifiers.one_of(&["and", "or", "xor"]), third) {
            (None, []) if result_type.is_none() && results.len() == ty.lanes as usize => {
                self.emit(Op::Compare(comparison), &results, &inputs);
                return Some(());
            }
            (None, []) => None,
            (Some("and"), [c]) => Some((IntegerKind::AND, self.predicate(c)?)),
            (Some("or"), [c]) => Some((IntegerKind::OR, self.predicate(c)?)),
            (Some(_), [c]) => Some((IntegerKind::XOR, self.predicate(c)?)),
            _ => return None,
        };
        let mut truths: Operands = (0..ty.lanes).map(|_| self.temporary(1)).collect();
        self.emit(Op::Compare(comparison), &truths, &inputs);
        if results.len() > truths.len() {
            truths.push(Operand { is_negated: true, ..truths[0] });
        }
        if let Some((kind, c)) = logic {
            truths.iter_mut().for_each(|truth| *truth = self.step(integer(kind, Type::PREDICATE), 1, &[*truth, c]));
        }
        if let Some(result_type) = result_type {
            let width = Some(result_type.width() / ty.lanes).filter(|width| (1..=64).contains(width))?;
            let [yes, no] =
                [result_type.format().map_or(mask(width), Format::one), 0].map(|it| self.constant(it, width));
            truths.iter_mut().for_each(|truth| {
                *truth = self.step(integer(IntegerKind::Select, Type::U64), width, &[yes, no, *truth])
            });
        }
        self.emit(Op::Move, &results, &truths);
        Some(())
    }

    pub(super) fn selection(
        &mut self,
        mnemonic: &str,
        modifiers: &mut Modifiers,
        operands: &[Tokens<'t>],
    ) -> Option<()> {
        let ty = modifiers.ty().filter(|ty| ty.width() <= 64 && ty.lanes == 1)?;
        let select = integer(IntegerKind::Select, Type::U64);
        match (mnemonic, operands) {
            ("selp", _) => self.simple(select, operands, &[ty, ty, Type::PREDICATE]),
            ("testp", _) => self.simple(Op::Test(modifiers.parsed()?, ty.format()?), operands, &[ty]),
            ("copysign", _) => self.simple(integer(IntegerKind::CopySign, ty), operands, &[ty, ty]),
            ("slct", [result, a, b, c]) => {
                let tested = modifiers.ty().filter(|ty| ty.width() == 32 && ty.lanes == 1)?;
                let comparison =
                    Comparison { relation: Relation::AT_LEAST, ty: tested, flushes: modifiers.flag("ftz") };
                let compared = [self.input(c, tested)?, self.constant(0, 32)];
                let inputs = [self.input(a, ty)?, self.input(b, ty)?, self.step(Op::Compare(comparison), 1, &compared)];
                let result = self.output(result)?;
                self.emit(select, &[result], &inputs);
                Some(())
            }
            _ => None,
        }
    }
}
