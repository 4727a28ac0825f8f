//! The values on which folding and float modes go wrong, and when two results are the same.

use crate::execution::machine::{Word, mask};
use crate::shims::spec::Type;

pub const COUNT: usize = 8;

/// A float's width and the bits of its exponent, and the number of lanes.
fn float_format(ty: &Type) -> Option<(u32, u32, u32)> {
    match ty {
        Type::F16 => Some((16, 5, 1)),
        Type::Bf16 => Some((16, 8, 1)),
        Type::F32 => Some((32, 8, 1)),
        Type::F64 => Some((64, 11, 1)),
        Type::F16x2 => Some((16, 5, 2)),
        Type::Bf16x2 => Some((16, 8, 2)),
        Type::Pointer { pointee, .. } => float_format(pointee),
        Type::Bool | Type::Int { .. } => None,
    }
}

fn infinity(bits: u32, exponent: u32) -> u64 {
    mask(exponent) << (bits - 1 - exponent)
}

/// The bits of a value of that type, or of the one that it points to. Neighbours are the pairs that matter most.
pub fn value(ty: &Type, index: usize) -> u64 {
    let Some((bits, exponent, lanes)) = float_format(ty) else {
        return match ty {
            Type::Pointer { pointee, .. } => value(pointee, index),
            Type::Int { bits, .. } => {
                let all = [0, 1, u64::MAX, 1 << (bits - 1), 32, mask(*bits) >> 1, 7, 0x9e37_79b9_7f4a_7c15];
                all[index % COUNT] & mask(*bits)
            }
            _ => index as u64 % 2,
        };
    };
    let (sign, unit, infinity) = (1 << (bits - 1), 1 << (bits - 1 - exponent), infinity(bits, exponent));
    let one = mask(exponent - 1) * unit;
    // 0, -0, 1, a NaN, -2.5, two subnormals, and the largest number.
    let all = [0, sign, one, infinity | unit >> 1, sign | (one + unit) | unit >> 2, 3, sign | unit >> 1, infinity - 1];
    (0..lanes).map(|lane| all[(index + lane as usize) % COUNT] << (bits * lane)).sum()
}

/// Whether two results are the same. Any NaN is as good as another, and an approximation is not compared.
pub fn agree(ty: &Type, first: Word, second: Word) -> bool {
    let Some((bits, exponent, lanes)) = float_format(ty) else {
        return first.bits == second.bits || !first.is_exact() || !second.is_exact();
    };
    (0..lanes).all(|lane| {
        let [first, second] = [first, second].map(|word| word.map(|all| all >> (bits * lane)).truncated(bits));
        let is_nan = |word: Word| word.bits & mask(bits - 1) > infinity(bits, exponent);
        first.bits == second.bits || (is_nan(first) && is_nan(second)) || !first.is_exact() || !second.is_exact()
    })
}
