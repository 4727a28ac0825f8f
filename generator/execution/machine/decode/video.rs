//! Decodes the video instructions and `cvt.pack` into steps of plain 64-bit arithmetic.

use super::{Decoder, Tokens};
use crate::execution::machine::code::{Op, Operand};
use crate::execution::machine::compare::{Comparison, Relation};
use crate::execution::machine::integer::{IntegerKind, IntegerOp};
use crate::execution::machine::modifiers::Modifiers;
use crate::execution::machine::types::{Class, Type};

const S64: Type = Type::scalar(Class::Signed, 64);

/// Splits a video instruction's mnemonic into its operation and its number of lanes.
pub fn operation(mnemonic: &str) -> Option<(&str, u32)> {
    let name = mnemonic.strip_prefix('v')?.trim_end_matches(['2', '4']);
    let is_known = ["add", "sub", "absdiff", "avrg", "min", "max", "shl", "shr", "set"].contains(&name);
    is_known.then(|| (name, mnemonic[1 + name.len()..].parse().unwrap_or(1)))
}

/// The parts of a register that a suffix such as `.b0` or `.h10` names.
struct Selector {
    bits: u32,
    /// The parts' numbers, for the lowest lane first.
    parts: Vec<u32>,
}

impl Selector {
    fn parse(suffix: &str) -> Option<Self> {
        let (bits, digits) = match suffix.split_at_checked(1)? {
            ("b", digits) => (8, digits),
            ("h", digits) => (16, digits),
            _ => return None,
        };
        Some(Self { bits, parts: digits.chars().rev().map(|digit| digit.to_digit(8)).collect::<Option<_>>()? })
    }

    /// The selector of an operand that has no suffix. It names each lane in order, numbered from `first`.
    fn whole(lanes: u32, first: u32) -> Self {
        Self { bits: 32 / lanes, parts: (first..first + lanes).collect() }
    }
}

impl<'t> Decoder<'t> {
    pub(super) fn video(&mut self, mnemonic: &str, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        let (name, lanes) = operation(mnemonic)?;
        let result_type = if name == "set" { Type::U32 } else { modifiers.ty()? };
        let (types, saturates) = ([modifiers.ty()?, modifiers.ty()?], modifiers.flag("sat"));
        let mode = modifiers.one_of(&["clamp", "wrap", "eq", "ne", "lt", "le", "gt", "ge"]);
        let secondary = modifiers.one_of(&["add", "min", "max"]).map(|name| match name {
            "add" => IntegerKind::Add,
            "min" => IntegerKind::Min,
            _ => IntegerKind::Max,
        });
        let ([d, a, b], c) = operands.split_first_chunk()?;
        let (result, written) = self.selected(d, Selector::whole(lanes, 0))?;
        // ptxas's code for these scalar forms departs from the ISA: it drops the 33rd bit, and misplaces a merged part.
        let needs_carry = saturates || matches!(secondary, Some(IntegerKind::Min | IntegerKind::Max));
        if lanes == 1 && (written.bits < 32 || needs_carry && !matches!(name, "min" | "max" | "set")) {
            return None;
        }
        // In the SIMD forms, each selector picks from both operands together.
        let (a, from_a) = self.selected(a, Selector::whole(lanes, 0))?;
        let (b, from_b) = self.selected(b, Selector::whole(lanes, if lanes > 1 { lanes } else { 0 }))?;
        let sources = if lanes > 1 { [self.step(Op::Move, 64, &[a, b]); 2] } else { [a, b] };
        let mut sum = match c {
            [c] => self.input(c, Type::U32).map(|c| self.part(c, 0, result_type))?,
            _ => self.constant(0, 64),
        };
        for &place in &written.parts {
            let lane = if lanes > 1 { place as usize } else { 0 };
            let x = self.part(sources[0], *from_a.parts.get(lane)?, Type { bits: from_a.bits, ..types[0] });
            let y = self.part(sources[1], *from_b.parts.get(lane)?, Type { bits: from_b.bits, ..types[1] });
            let mut value = self.lane_of_video(name, mode, x, y)?;
            if saturates {
                value = self.saturated(value, Type { bits: written.bits, ..result_type });
            }
            sum = match secondary {
                Some(kind) => self.wide(kind, &[value, sum]),
                None => self.with_part(sum, place, written.bits, value),
            };
        }
        self.emit(Op::Move, &[result], &[sum]);
        Some(())
    }

    fn lane_of_video(&mut self, name: &str, mode: Option<&str>, x: Operand, y: Operand) -> Option<Operand> {
        use IntegerKind::*;
        Some(match name {
            "add" => self.wide(Add, &[x, y]),
            "sub" => self.wide(Sub, &[x, y]),
            "absdiff" => self.wide(Sad, &[x, y]),
            "min" => self.wide(Min, &[x, y]),
            "max" => self.wide(Max, &[x, y]),
            // The average is rounded away from zero.
            "avrg" => {
                let ([zero, one], sum) = ([0, 1].map(|it| self.constant(it, 64)), self.wide(Add, &[x, y]));
                let carry = self.compared(Relation::AT_LEAST, sum, zero);
                let sum = self.wide(Add, &[sum, carry]);
                self.wide(Shr, &[sum, one])
            }
            "set" => self.compared(Relation::parse(mode?)?, x, y),
            _ => {
                let (limit, bound) = if mode? == "clamp" { (Min, 32) } else { (IntegerKind::AND, 31) };
                let bound = self.constant(bound, 64);
                let amount = self.wide(limit, &[y, bound]);
                self.wide(if name == "shl" { Shl } else { Shr }, &[x, amount])
            }
        })
    }

    /// Decodes `cvt.pack.sat`, which shifts two saturated values into the low end of its last operand.
    pub(super) fn pack(&mut self, modifiers: &mut Modifiers, operands: &[Tokens<'t>]) -> Option<()> {
        let narrow = modifiers.take(|name| match name.split_at_checked(1)? {
            ("s", bits) => Some(Type::scalar(Class::Signed, bits.parse().ok().filter(|it| (2..=16).contains(it))?)),
            ("u", bits) => Some(Type::scalar(Class::Unsigned, bits.parse().ok().filter(|it| (2..=16).contains(it))?)),
            _ => None,
        })?;
        let (source, (result, operands)) = (modifiers.ty()?, operands.split_first()?);
        _ = (modifiers.flag("sat"), modifiers.flag("b32"));
        let inputs = self.inputs(operands, [source; 3].get(..operands.len())?)?;
        let rest = inputs.get(2).copied().unwrap_or_else(|| self.constant(0, 32));
        let shift = self.constant((2 * narrow.bits).into(), 32);
        let mut packed = self.wide(IntegerKind::Shl, &[rest, shift]);
        for (place, input) in [(1, inputs.first()?), (0, inputs.get(1)?)] {
            let value = self.part(*input, 0, source);
            let value = self.saturated(value, narrow);
            packed = self.with_part(packed, place, narrow.bits, value);
        }
        let result = self.output(result)?;
        self.emit(Op::Move, &[result], &[packed]);
        Some(())
    }

    fn selected(&mut self, tokens: Tokens<'t>, default: Selector) -> Option<(Operand, Selector)> {
        if let [token] = tokens
            && let Some((name, suffix)) = token.rsplit_once('.')
            && let Some(selector) = Selector::parse(suffix)
        {
            return Some((self.register(name)?, selector));
        }
        Some((self.input(tokens, Type::U32)?, default))
    }

    fn wide(&mut self, kind: IntegerKind, inputs: &[Operand]) -> Operand {
        self.step(Op::Integer(IntegerOp::new(kind, S64)), 64, inputs)
    }

    fn compared(&mut self, relation: Relation, x: Operand, y: Operand) -> Operand {
        self.step(Op::Compare(Comparison { relation, ty: S64, flushes: false }), 1, &[x, y])
    }

    /// Extends the part of `source` that is the element `index` of an array of `ty`.
    fn part(&mut self, source: Operand, index: u32, ty: Type) -> Operand {
        let [start, length] = [index * ty.bits, ty.bits].map(|it| self.constant(it.into(), 32));
        self.step(Op::Integer(IntegerOp::new(IntegerKind::Bfe, Type { bits: 64, ..ty })), 64, &[source, start, length])
    }

    fn with_part(&mut self, whole: Operand, index: u32, bits: u32, part: Operand) -> Operand {
        let [start, length] = [index * bits, bits].map(|it| self.constant(it.into(), 32));
        self.wide(IntegerKind::Bfi, &[part, whole, start, length])
    }

    fn saturated(&mut self, value: Operand, ty: Type) -> Operand {
        let [least, most] = [i128::MIN, i128::MAX].map(|end| self.constant(ty.saturate(end), 64));
        let value = self.wide(IntegerKind::Max, &[value, least]);
        self.wide(IntegerKind::Min, &[value, most])
    }
}
