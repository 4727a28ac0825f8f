//! Edge values: the numbers at which operations overflow, round or take a special case.
//!
//! This file lists them for exhaustive use, and [`random`] draws them from a seed.

pub mod frozen;
pub mod random;

use super::eval::Number;
use super::machine::mask;
use crate::languages::ir::FloatType;
use itertools::Itertools;

/// The number of primary edge values of each type. Adjacent entries of their list form the operand pairs that matter
/// most.
pub const PRIMARY_COUNT: usize = 8;

/// The bits of the number of this format that is nearest to `value`.
fn bits(format: FloatType, value: f64) -> u64 {
    Number::round(format, value).number.bits
}

/// The primary edge values of an integer of 1 to 64 bits. A narrow type has some of them twice.
pub fn primary_integers(width: u32) -> [u64; PRIMARY_COUNT] {
    let sign = 1 << (width - 1);
    [0, 1, u64::MAX, sign, 32, sign - 1, 7, 0x9e37_79b9_7f4a_7c15].map(|bits| bits & mask(width))
}

/// The bits of 0, -0, 1, a NaN, -2.5, two subnormals, and the largest finite number.
pub fn primary_floats(format: FloatType) -> [u64; PRIMARY_COUNT] {
    let one = Number::round(format, 1.0).number;
    let (sign, infinity, quiet) = (one.sign_bit(), one.infinity(), one.quiet_bit());
    [0, sign, one.bits, infinity | quiet, bits(format, -2.5), 3, sign | quiet, infinity - 1]
}

/// The distinct edge values of an integer of 1 to 64 bits, starting with the primary ones.
pub fn integers(width: u32) -> Vec<u64> {
    let shift_amounts = [40, 31, 63, 64, 255];
    let conversion_ties = [1 << 23, (1 << 24) + 3, (1 << 53) + 3];
    let floats_as_integers = [0x3f80_3f80, 0x7ff0_0000];
    let near_limits = [u64::MAX - 1, (1 << (width - 1)) + 1];
    let others = itertools::chain!(shift_amounts, conversion_ties, floats_as_integers, near_limits);
    primary_integers(width).into_iter().chain(others.map(|bits| bits & mask(width))).unique().collect()
}

/// The distinct edge values of a float, starting with the primary ones.
pub fn floats(format: FloatType) -> Vec<u64> {
    let one = Number::round(format, 1.0).number;
    let (sign, infinity, least_normal) = (one.sign_bit(), one.infinity(), one.least_normal());
    let common = [infinity, bits(format, 0.1)];
    let non_finite = [sign | infinity, sign | infinity | one.quiet_bit() | 1, infinity | 1];
    let tiny = [1, least_normal, least_normal - 1];
    let ties = [0.5, -0.5, 1.5, 2.5, -1.0, 2.0, -0.75, 65520.0].map(|value| bits(format, value));
    let powers = [31, 32, 63, 64].into_iter().map(|exponent| bits(format, libm::scalbn(1.0, exponent)));
    let integer_limits = powers.flat_map(|power| [power - 1, power, sign | (power + 1)]);
    itertools::chain!(primary_floats(format), common, non_finite, tiny, ties, integer_limits).unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn primary_values_have_the_bits_of_their_type() {
        assert_eq!(primary_floats(FloatType::Half), [0, 0x8000, 0x3c00, 0x7e00, 0xc100, 3, 0x8200, 0x7bff]);
        assert_eq!(primary_integers(8), [0, 1, 0xff, 0x80, 32, 0x7f, 7, 0x15]);
        assert_eq!(integers(1), [0, 1]);
    }
}
