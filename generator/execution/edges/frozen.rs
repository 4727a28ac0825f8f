//! Draws the constants of `conform`'s programs.
//!
//! Bug reports and the docs name a program by its seed, as in `random 11.327`, so these draws must never change. That is
//! why they are separate from [`super::random`], which may be tuned.

use super::bits;
use super::random::pick;
use crate::languages::ir::Type;
use fastrand::Rng;
use num_bigint::BigInt;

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

fn integer(rng: &mut Rng, width: u32) -> BigInt {
    let power = |exponent: u32| BigInt::from(1) << exponent;
    let drawn = match rng.u8(..10) {
        0 | 1 => BigInt::from(*pick(rng, &[0, 1, -1, -1, 2, 3, -2])),
        2 => power(width - 1) + pick(rng, &[0, 0, -1, 1]),
        3..=5 => power(rng.u32(..width)) * pick(rng, &[1, 1, -1]) + pick(rng, &[0, 0, -1, 1]),
        // These powers of two are the limits of the narrower integer types.
        6 => power(*pick(rng, &[7, 8, 15, 16, 31, 32])) * pick(rng, &[1, 1, -1]) - pick(rng, &[0, 1]),
        7 => rng.u32(..=width).into(),
        8 => (0..width.div_ceil(8)).fold(BigInt::ZERO, |high, _| (high << 8) + pick(rng, &[0, 0, 0x7f, 0x80, 0xff])),
        _ => (0..width.div_ceil(64)).fold(BigInt::ZERO, |high, _| (high << 64) + rng.u64(..)),
    };
    drawn & (power(width) - 1)
}

/// The bits of an edge value for an integer or a float.
pub fn scalar(rng: &mut Rng, ty: &Type) -> BigInt {
    let Type::Float(format) = ty else { return integer(rng, ty.bits().unwrap_or(64) as u32) };
    let size = if rng.u8(..4) == 0 { libm::scalbn(1.0 + rng.f64(), rng.i32(-8..20)) } else { *pick(rng, &FLOATS) };
    bits(*format, if rng.u8(..3) == 0 { -size } else { size }).into()
}
