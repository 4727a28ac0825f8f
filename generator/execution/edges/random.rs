//! Draws edge values from a seed. Seeded runs must repeat on every platform, so nothing here draws a `usize`.

use super::bits;
use crate::execution::eval::{Integer, Number};
use crate::execution::machine::mask;
use crate::languages::ir::FloatType;
use fastrand::Rng;

pub fn pick<'a, T>(rng: &mut Rng, choices: &'a [T]) -> &'a T {
    &choices[rng.u32(..choices.len() as u32) as usize]
}

/// The step from a value to itself or to one of its neighbours.
pub fn nudge(rng: &mut Rng) -> i64 {
    *pick(rng, &[-1, 0, 0, 1])
}

/// An integer with at least `width` uniformly random bits.
pub fn uniform_integer(rng: &mut Rng, width: u32) -> Integer {
    (0..width.div_ceil(64)).fold(Integer::ZERO, |high, _| high << 64 | Integer::from(rng.u64(..)))
}

/// An edge value for an integer of any width. The caller cuts it to that width.
pub fn integer(rng: &mut Rng, width: u32) -> Integer {
    let near = |rng: &mut Rng, number: Integer| number + Integer::from(nudge(rng));
    match rng.u8(..10) {
        0 | 1 => (*pick(rng, &[0, 1, 2, -1, -1, -2])).into(),
        2 | 3 => near(rng, Integer::power_of_two(width - 1)),
        4 | 5 => {
            let power = Integer::power_of_two(rng.u32(..width)) * Integer::from(*pick(rng, &[1, 1, -1]));
            near(rng, power)
        }
        // This value serves as a shift amount, either in range or beyond it.
        6 => rng.u32(..=width.saturating_mul(2)).into(),
        7 => (0..width.div_ceil(8)).fold(Integer::ZERO, |high, _| {
            high << 8 | Integer::from(*pick::<u8>(rng, &[0, 0, 1, 0x7f, 0x80, 0x80, 0xff, 0xff]))
        }),
        8 if matches!(width, 16 | 32 | 64) => {
            float(rng, [FloatType::Half, FloatType::Float, FloatType::Double][width as usize / 32]).into()
        }
        _ => uniform_integer(rng, width) >> rng.u32(..width),
    }
}

/// Gives the bits from `magnitude` a random sign. A NaN is made quiet, since the LangRef leaves much about the others open.
pub fn signed_float(rng: &mut Rng, format: FloatType, magnitude: impl FnOnce(&mut Rng) -> u64) -> u64 {
    let zero = Number { format, bits: 0 };
    let sign = if rng.u8(..3) == 0 { zero.sign_bit() } else { 0 };
    let number = zero.with_bits((magnitude(rng) ^ sign) & mask(format.bits()));
    if number.is_nan() { number.bits | number.quiet_bit() } else { number.bits }
}

/// The bits of an edge value for a float.
pub fn float(rng: &mut Rng, format: FloatType) -> u64 {
    let zero = Number { format, bits: 0 };
    let near = |rng: &mut Rng, value: f64| bits(format, value).saturating_add_signed(nudge(rng));
    signed_float(rng, format, |rng| match rng.u8(..8) {
        0 | 1 => bits(format, *pick(rng, &[0.0, 0.0, 1.0, 1.0, 0.5, 1.5, 2.5, 3.0, 0.1, 1e10])),
        2 => *pick(rng, &[zero.infinity(), zero.infinity() | zero.quiet_bit(), zero.infinity() - 1]),
        3 => *pick(rng, &[1, zero.quiet_bit(), zero.least_normal() - 1, zero.least_normal()]),
        // These powers of two are the limits of an integer type, or of the integers that a float holds exactly.
        4 | 5 => {
            let exponent = *pick(rng, &[-1, 0, 7, 8, 11, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64, 127]);
            near(rng, libm::scalbn(1.0, exponent))
        }
        // This is a tie, or nearly one, when it is rounded to a narrower format.
        6 => {
            let digits = *pick(rng, &[8, 11, 24]);
            let tie = libm::scalbn(f64::from(rng.u32(1 << digits..2 << digits) | 1), rng.i32(-4..12) - digits);
            near(rng, tie)
        }
        _ => bits(format, f64::from(rng.u16(..600)) / 2.0),
    })
}

/// A float around the largest or the least number of a narrower integer or float type, down to those of 8 bits.
pub fn float_near_limit(rng: &mut Rng, format: FloatType) -> u64 {
    const EXPONENTS: [i32; 22] =
        [-149, -133, -126, -25, -24, -16, -14, -9, -6, -1, 0, 7, 8, 9, 15, 16, 23, 31, 32, 63, 64, 128];
    let scales = [1.0, 1.0, 1.5, 0.875, 0.5 + rng.f64()];
    let value = libm::scalbn(pick(rng, &scales) * pick(rng, &[1.0, -1.0]), *pick(rng, &EXPONENTS));
    bits(format, value).wrapping_add_signed(nudge(rng)) & mask(format.bits())
}

/// A float whose products, quotients and conversions lie around the least normal number.
pub fn float_near_underflow(rng: &mut Rng, format: FloatType) -> u64 {
    let least = if format == FloatType::Half { -14 } else { -126 };
    let value = libm::scalbn(1.0 - libm::scalbn(rng.u8(..4).into(), -26), *pick(rng, &[0, least, -least]));
    bits(format, value).wrapping_add_signed(nudge(rng)) & mask(format.bits())
}

/// Replaces the low bits of a number by half of its last remaining place, or nearly that, so that rounding it is a tie.
pub fn near_tie(rng: &mut Rng, bits: u64, width: u32) -> u64 {
    let ones = if rng.u8(..4) == 0 { (1 << rng.u32(..width)) - 1 } else { 0 };
    let place = rng.u32(..width - 4);
    (((bits | ones) >> place | 1) << place).wrapping_add_signed(nudge(rng)) & mask(width)
}
