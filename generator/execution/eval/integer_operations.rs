//! Instructions and intrinsics on one lane of integers.

use super::{Integer, Scalar, Stop};
use crate::languages::ir::{BinaryOp, CastOp, Flag, Flags, IntPredicate};
use std::cmp::Ordering;

pub fn binary(op: BinaryOp, flags: Flags, width: u32, a: &Scalar, b: &Scalar) -> Result<Scalar, Stop> {
    use BinaryOp::*;
    Ok(match op {
        And | Or | Xor => bitwise(op, flags, a, b),
        Shl | LShr | AShr => shift(op, flags, width, a, b),
        UDiv | SDiv | URem | SRem => divide(op, flags, width, a, b)?,
        _ if !a.is_defined() || !b.is_defined() => Scalar::POISON,
        _ => {
            let result = |is_signed| exactly(op, a.bits.read_as(is_signed, width), b.bits.read_as(is_signed, width));
            let wraps = |flag, is_signed| flags.has(flag) && !result(is_signed).fits(is_signed, width);
            let sum = Scalar::exact(result(true).unsigned(width));
            // A carry reaches only higher bits.
            let lowest_uncertain = (a.uncertain() | b.uncertain()).trailing_zeros();
            let uncertain = lowest_uncertain.map_or(Integer::ZERO, |bit| Integer::mask(width) ^ Integer::mask(bit));
            sum.or_uncertain(uncertain).poison_if(wraps(Flag::Nsw, true) || wraps(Flag::Nuw, false))
        }
    })
}

/// A sum, a difference or a product that never wraps.
fn exactly(op: BinaryOp, a: Integer, b: Integer) -> Integer {
    match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        _ => a * b,
    }
}

pub fn bitwise(op: BinaryOp, flags: Flags, a: &Scalar, b: &Scalar) -> Scalar {
    let unknown = |x: &Scalar| x.undefined() | x.uncertain();
    let may_be_set = |x: &Scalar| &x.bits | unknown(x);
    if a.is_poison() || b.is_poison() || (flags.has(Flag::Disjoint) && !(may_be_set(a) & may_be_set(b)).is_zero()) {
        return Scalar::POISON;
    }
    let bits = match op {
        BinaryOp::And => &a.bits & &b.bits,
        BinaryOp::Or => &a.bits | &b.bits,
        _ => &a.bits ^ &b.bits,
    };
    if a.is_exact() && b.is_exact() {
        return Scalar::exact(bits);
    }
    // A bit that is known to be 0 fixes that bit of an `and`, and one that is known to be 1 fixes that bit of an `or`.
    let open = match op {
        BinaryOp::And => may_be_set(a) & may_be_set(b),
        BinaryOp::Or => (!&a.bits | unknown(a)) & (!&b.bits | unknown(b)),
        _ => !Integer::ZERO,
    };
    Scalar::masked(bits, (a.undefined() | b.undefined()) & &open, (a.uncertain() | b.uncertain()) & &open)
}

fn shift(op: BinaryOp, flags: Flags, width: u32, a: &Scalar, amount: &Scalar) -> Scalar {
    if !amount.is_defined() || amount.bits >= width.into() {
        return Scalar::POISON;
    }
    let by = amount.bits.word() as u32;
    let loses = |flag, is_signed| flags.has(flag) && !(a.bits.read_as(is_signed, width) << by).fits(is_signed, width);
    let is_poison = loses(Flag::Nuw, false)
        || loses(Flag::Nsw, true)
        || (flags.has(Flag::Exact) && !a.bits.unsigned(by).is_zero())
        || (!flags.is_empty() && !a.is_defined());
    let shifted = a.map(|bits| match op {
        BinaryOp::Shl => (bits << by).unsigned(width),
        _ => (bits.read_as(op == BinaryOp::AShr, width) >> by).unsigned(width),
    });
    if amount.is_exact() { shifted } else { shifted.or_uncertain(Integer::mask(width)) }.poison_if(is_poison)
}

fn divide(op: BinaryOp, flags: Flags, width: u32, a: &Scalar, b: &Scalar) -> Result<Scalar, Stop> {
    let is_signed = matches!(op, BinaryOp::SDiv | BinaryOp::SRem);
    let (dividend, divisor) = (a.bits.read_as(is_signed, width), b.bits.read_as(is_signed, width));
    if !b.is_defined() || divisor.is_zero() {
        return Err(Stop::Undefined("division by zero"));
    }
    let (quotient, remainder) = (&dividend / &divisor, &dividend % &divisor);
    if !quotient.fits(is_signed, width) || (!a.is_defined() && divisor == (-1).into()) {
        return Err(Stop::Undefined("a division that overflows"));
    }
    let is_poison = flags.has(Flag::Exact) && !remainder.is_zero();
    let result = if matches!(op, BinaryOp::UDiv | BinaryOp::SDiv) { quotient } else { remainder };
    Ok(Scalar::computed(&[a, b], width, || Scalar::exact(result.unsigned(width)).poison_if(is_poison)))
}

pub fn compare(predicate: IntPredicate, flags: Flags, width: u32, a: &Scalar, b: &Scalar) -> Scalar {
    Scalar::computed(&[a, b], 1, || {
        Scalar::exact(holds(predicate, order(is_signed(predicate), width, a, b)))
            .poison_if(flags.has(Flag::SameSign) && a.bits.bit(width - 1) != b.bits.bit(width - 1))
    })
}

#[inline]
pub fn is_signed(predicate: IntPredicate) -> bool {
    use IntPredicate::*;
    matches!(predicate, Sgt | Sge | Slt | Sle)
}

#[inline]
pub fn holds(predicate: IntPredicate, order: Ordering) -> bool {
    use IntPredicate::*;
    match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Ugt | Sgt => order.is_gt(),
        Uge | Sge => order.is_ge(),
        Ult | Slt => order.is_lt(),
        Ule | Sle => order.is_le(),
    }
}

fn order(is_signed: bool, width: u32, a: &Scalar, b: &Scalar) -> Ordering {
    a.bits.read_as(is_signed, width).cmp(&b.bits.read_as(is_signed, width))
}

/// Truncates or extends an integer. Casts between integers and pointers do no more than that either.
pub fn resize(op: CastOp, flags: Flags, from: u32, to: u32, a: &Scalar) -> Scalar {
    let loses = |flag, is_signed| flags.has(flag) && !a.bits.read_as(is_signed, from).fits(is_signed, to);
    let is_poison = loses(Flag::Nuw, false)
        || loses(Flag::Nsw, true)
        || (flags.has(Flag::NNeg) && a.bits.bit(from - 1))
        || (!flags.is_empty() && !a.is_defined());
    a.map(|bits| bits.read_as(op == CastOp::SExt, from).unsigned(to)).poison_if(is_poison)
}

/// The result and the overflow bit of an intrinsic such as `sadd.with.overflow`, or `None` for another name.
pub fn with_overflow(name: &str, width: u32, a: &Scalar, b: &Scalar) -> Option<[Scalar; 2]> {
    let (is_signed, op) = (name.starts_with('s'), name.strip_suffix(".with.overflow")?.get(1..)?.parse().ok()?);
    let result = exactly(op, a.bits.read_as(is_signed, width), b.bits.read_as(is_signed, width));
    Some([
        Scalar::computed(&[a, b], width, || Scalar::exact(result.unsigned(width))),
        Scalar::computed(&[a, b], 1, || Scalar::exact(!result.fits(is_signed, width))),
    ])
}

/// Evaluates an intrinsic on integers, or returns `None` if `name` is not one. The name has neither `llvm.` nor types,
/// and `width` is that of the first operand.
pub fn intrinsic(name: &str, width: u32, result_width: u32, operands: &[&Scalar]) -> Option<Scalar> {
    let is_signed = name.starts_with('s');
    let number = |index: usize| Some(operands.get(index)?.bits.read_as(is_signed, width));
    let first = *operands.first()?;
    let (a, has_poison_case) = (&first.bits, operands.get(1).is_some_and(|flag| !flag.bits.is_zero()));
    let saturated = |result: Integer| result.saturated(is_signed, width);
    let mut is_poison = false;
    let result = match name {
        "bswap" => return Some(first.map(|bits| reversed(bits, width, 8))),
        "bitreverse" => return Some(first.map(|bits| reversed(bits, width, 1))),
        "abs" => {
            is_poison = has_poison_case && !a.signed(width).abs().fits(true, width);
            a.signed(width).abs()
        }
        "smin" | "umin" => number(0)?.min(number(1)?),
        "smax" | "umax" => number(0)?.max(number(1)?),
        "scmp" | "ucmp" => (number(0)?.cmp(&number(1)?) as i32).into(),
        "ctpop" => (0..width).step_by(64).map(|bit| (a >> bit).word().count_ones()).sum::<u32>().into(),
        "ctlz" | "cttz" => {
            is_poison = has_poison_case && a.is_zero();
            if name == "ctlz" { width - a.length() } else { a.trailing_zeros().unwrap_or(width) }.into()
        }
        "fshl" | "fshr" => {
            let amount = (number(2)? % Integer::from(width)).word() as u32;
            (a << width | number(1)?) >> if name == "fshl" { width - amount } else { amount }
        }
        "clmul" => {
            let b = number(1)?;
            (0..width).filter(|bit| b.bit(*bit)).fold(Integer::ZERO, |product, bit| product ^ (a << bit))
        }
        "sadd.sat" | "uadd.sat" => saturated(number(0)? + number(1)?),
        "ssub.sat" | "usub.sat" => saturated(number(0)? - number(1)?),
        "sshl.sat" | "ushl.sat" => {
            let amount = number(1)?.unsigned(width).min(width.into()).word() as u32;
            is_poison = amount == width;
            saturated(number(0)? << amount)
        }
        _ if name.contains(".fix") => {
            let (x, y, scale) = (number(0)?, number(1)?, Integer::from(1) << operands.get(2)?.bits.word() as u32);
            let (dividend, divisor) = if name.contains("mul") { (x * y, scale) } else { (x * scale, y) };
            if divisor.is_zero() {
                return Some(Scalar::POISON);
            }
            let (quotient, is_exact) = (&dividend / &divisor, (&dividend % &divisor).is_zero());
            let is_negative = (dividend < Integer::ZERO) != (divisor < Integer::ZERO);
            let outward = &quotient
                + &Integer::from(if is_exact {
                    0
                } else if is_negative {
                    -1
                } else {
                    1
                });
            // The LangRef does not specify the direction of rounding, so both neighbours are right.
            let [one, other] = [quotient, outward].map(|result| {
                let result = if name.ends_with(".sat") { saturated(result) } else { result };
                Scalar::exact(result.unsigned(width)).poison_if(!result.fits(is_signed, width))
            });
            return Some(Scalar::computed(operands, width, || one.or_else(&other)));
        }
        "ptrmask" => a & number(1)?,
        _ => return None,
    };
    Some(Scalar::computed(operands, result_width, || Scalar::exact(result.unsigned(result_width)).poison_if(is_poison)))
}

/// Reverses the order of the number's groups of `group` bits.
fn reversed(bits: &Integer, width: u32, group: u32) -> Integer {
    (0..width / group).fold(Integer::ZERO, |done, index| done << group | (bits >> (index * group)).unsigned(group))
}
