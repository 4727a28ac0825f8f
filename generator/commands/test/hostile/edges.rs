//! Maps edge values onto the types of shims, and says when two results are the same.

use crate::execution::edges;
use crate::execution::eval::Number;
use crate::execution::machine::Word;
use crate::languages::ir::FloatType;
use crate::shims::spec::Type;

pub const COUNT: usize = edges::PRIMARY_COUNT;

/// The format and the number of lanes of a float, or of the float that a pointer points to.
fn float_format(ty: &Type) -> Option<(FloatType, u32)> {
    match ty {
        Type::F16 => Some((FloatType::Half, 1)),
        Type::Bf16 => Some((FloatType::BFloat, 1)),
        Type::F32 => Some((FloatType::Float, 1)),
        Type::F64 => Some((FloatType::Double, 1)),
        Type::F16x2 => Some((FloatType::Half, 2)),
        Type::Bf16x2 => Some((FloatType::BFloat, 2)),
        Type::Pointer { pointee, .. } => float_format(pointee),
        Type::Bool | Type::Int { .. } => None,
    }
}

/// The bits of a primary edge value of this type, or of the type that it points to.
pub fn value(ty: &Type, index: usize) -> u64 {
    if let Some((format, lanes)) = float_format(ty) {
        let all = edges::primary_floats(format);
        return (0..lanes).map(|lane| all[(index + lane as usize) % COUNT] << (format.bits() * lane)).sum();
    }
    match ty {
        Type::Pointer { pointee, .. } => value(pointee, index),
        Type::Int { bits, .. } => edges::primary_integers(*bits)[index % COUNT],
        _ => index as u64 % 2,
    }
}

/// Whether two results are the same. Any NaN is as good as another, and an approximation is not compared.
pub fn agree(ty: &Type, first: Word, second: Word) -> bool {
    let Some((format, lanes)) = float_format(ty) else {
        return first.bits == second.bits || !first.is_exact() || !second.is_exact();
    };
    let bits = format.bits();
    (0..lanes).all(|lane| {
        let [first, second] = [first, second].map(|word| word.map(|all| all >> (bits * lane)).truncated(bits));
        let is_nan = |word: Word| Number { format, bits: word.bits }.is_nan();
        first.bits == second.bits || (is_nan(first) && is_nan(second)) || !first.is_exact() || !second.is_exact()
    })
}
