//! Constants of any type, drawn from the values at which operations overflow, round or change their case.

use crate::execution::edges::frozen;
use crate::languages::ir::{FloatType, Type};
use fastrand::Rng;
use itertools::Itertools;
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Type,
    /// The bits of each of the constant's scalars, in order.
    pub scalars: Vec<BigInt>,
}

pub fn members(ty: &Type) -> impl Iterator<Item = &Type> {
    (0..ty.member_count().unwrap_or(0)).filter_map(|index| ty.member(index))
}

fn scalar_types(ty: &Type) -> Vec<&Type> {
    if ty.member_count().is_some() { members(ty).flat_map(scalar_types).collect() } else { vec![ty] }
}

impl Constant {
    /// Draws a constant whose scalars are independent of each other.
    pub fn draw(rng: &mut Rng, ty: &Type) -> Self {
        Self { ty: ty.clone(), scalars: scalar_types(ty).into_iter().map(|ty| frozen::scalar(rng, ty)).collect() }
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
