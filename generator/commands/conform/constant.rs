//! Constants of any type, drawn from the values at which operations overflow, round or change their case.

use crate::execution::eval::Number;
use crate::languages::ir::{FloatType, Type};
use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use std::fmt;

const FLOATS: [f64; 22] = [
    0.0,
    0.0,
    1.0,
    1.0,
    2.0,
    0.5,
    1.5,
    2.5,
    3.0,
    0.1,
    127.0,
    128.0,
    255.0,
    256.0,
    32768.0,
    65504.0,
    2147483648.0,
    1e10,
    1e-7,
    1e-40,
    f64::INFINITY,
    f64::NAN,
];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Type,
    /// The bits of each of the constant's scalars, in order.
    pub scalars: Vec<BigInt>,
}

pub fn pick<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    // A `usize` would draw other numbers on other machines.
    &choices[rng.u32(..choices.len() as u32) as usize]
}

pub fn members(ty: &Type) -> impl Iterator<Item = &Type> {
    (0..ty.member_count().unwrap_or(0)).filter_map(|index| ty.member(index))
}

fn scalar_types(ty: &Type) -> Vec<&Type> {
    if ty.member_count().is_some() { members(ty).flat_map(scalar_types).collect() } else { vec![ty] }
}

fn integer(rng: &mut Rng, width: u32) -> BigInt {
    let power = |exponent: u32| BigInt::from(1) << exponent;
    let drawn = match rng.u8(..10) {
        0 | 1 => BigInt::from(*pick(rng, &[0, 1, -1, -1, 2, 3, -2])),
        2 => power(width - 1) + pick(rng, &[0, 0, -1, 1]),
        3..=5 => power(rng.u32(..width)) * pick(rng, &[1, 1, -1]) + pick(rng, &[0, 0, -1, 1]),
        // Where a narrower type ends.
        6 => power(*pick(rng, &[7, 8, 15, 16, 31, 32])) * pick(rng, &[1, 1, -1]) - pick(rng, &[0, 1]),
        7 => rng.u32(..=width).into(),
        8 => (0..width.div_ceil(8)).fold(BigInt::ZERO, |high, _| (high << 8) + pick(rng, &[0, 0, 0x7f, 0x80, 0xff])),
        _ => (0..width.div_ceil(64)).fold(BigInt::ZERO, |high, _| (high << 64) + rng.u64(..)),
    };
    drawn & (power(width) - 1)
}

fn scalar(rng: &mut Rng, ty: &Type) -> BigInt {
    let Type::Float(format) = ty else { return integer(rng, ty.bits().unwrap_or(64) as u32) };
    let size = if rng.u8(..4) == 0 { libm::scalbn(1.0 + rng.f64(), rng.i32(-8..20)) } else { *pick(rng, &FLOATS) };
    Number::round(*format, if rng.u8(..3) == 0 { -size } else { size }).number.bits.into()
}

impl Constant {
    /// Draws a constant whose scalars are independent of each other.
    pub fn draw(rng: &mut Rng, ty: &Type) -> Self {
        Self { ty: ty.clone(), scalars: scalar_types(ty).into_iter().map(|ty| scalar(rng, ty)).collect() }
    }

    pub fn splat(ty: &Type, bits: BigInt) -> Self {
        Self { ty: ty.clone(), scalars: vec![bits; scalar_types(ty).len()] }
    }
}

fn literal<'a>(ty: &Type, scalars: &mut impl Iterator<Item = &'a BigInt>) -> String {
    if ty.member_count().is_some() {
        let list = members(ty).map(|member| format!("{member} {}", literal(member, scalars))).join(", ");
        return match ty {
            Type::Vector(..) => format!("<{list}>"),
            Type::Struct(body) if body.packed => format!("<{{ {list} }}>"),
            Type::Struct(_) => format!("{{ {list} }}"),
            _ => format!("[{list}]"),
        };
    }
    let bits = scalars.next().expect("one for each scalar");
    let word = bits.to_u64().unwrap_or_default();
    match ty {
        Type::Int(1) => (word == 1).to_string(),
        Type::Int(width) if bits.bit(u64::from(width - 1)) => (bits - (BigInt::from(1) << width)).to_string(),
        Type::Float(FloatType::Half) => format!("0xH{word:04X}"),
        Type::Float(FloatType::BFloat) => format!("0xR{word:04X}"),
        Type::Float(FloatType::Float) => format!("0x{:016X}", f64::from(f32::from_bits(word as u32)).to_bits()),
        Type::Float(_) => format!("0x{word:016X}"),
        _ => bits.to_string(),
    }
}

/// Prints the constant as an IR literal, without its type.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&literal(&self.ty, &mut self.scalars.iter()))
    }
}
