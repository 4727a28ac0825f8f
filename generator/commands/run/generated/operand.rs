//! Random operands that favour the values at which instructions go wrong.

use super::super::format::{Format, Number};
use super::form::{Hole, Type};
use fastrand::Rng;

/// Draws the bits of one operand. `previous` is the thread's last operand of this type, since equal and opposite
/// operands are edge cases too.
pub fn draw(hole: Hole, ty: Type, previous: Option<u64>, rng: &mut Rng) -> u64 {
    let format = ty.format;
    let mut lane = |index: u32| {
        let previous = previous.map(|bits| bits >> (index * format.bits()));
        let bits = match (hole, previous, rng.u8(..8)) {
            (Hole::SmallIntegers, ..) => number(format, rng.i128(-3..=3)),
            (Hole::Amount, _, 0) => format.random(rng),
            (Hole::Amount, _, 1) => rng.u64(250..300),
            (Hole::Amount, _, kind) => rng.u64(..if kind < 5 { 34 } else { 70 }),
            _ if format == Format::Bool => format.random(rng),
            (_, Some(bits), 0) => {
                (bits ^ u64::from(rng.bool()) << (format.bits() - 1)).wrapping_add_signed(rng.i64(-1..=1))
            }
            (_, _, 1) => near_tie(format, rng),
            (_, _, 2) if format.is_float() => near_limit(format, rng),
            (_, _, 3) if format.is_float() => near_underflow(format, rng),
            _ => format.random(rng),
        };
        (bits & format.mask()) << (index * format.bits())
    };
    (0..ty.lanes).map(&mut lane).sum()
}

fn number(format: Format, value: i128) -> u64 {
    format.encode(Number::Int(value)).expect("every format holds an integer")
}

/// Few significant bits, and then a half of the last one or just about that.
fn near_tie(format: Format, rng: &mut Rng) -> u64 {
    let ones = if rng.u8(..4) == 0 { (1 << rng.u32(..format.bits())) - 1 } else { 0 };
    let bits = if format.is_float() {
        near_limit(format, rng) ^ rng.u64(..) & format.mask() >> 12
    } else {
        rng.u64(..) & format.mask() >> rng.u32(..format.bits())
    };
    let place = rng.u32(..format.bits() - 4);
    (((bits | ones) >> place | 1) << place).wrapping_add_signed(rng.i64(-1..=1))
}

/// Their products, quotients and conversions lie around the least normal number.
fn near_underflow(format: Format, rng: &mut Rng) -> u64 {
    let least = if format == Format::F16 { -14 } else { -126 };
    let exponent = [0, least, -least][rng.usize(..3)];
    let value = 2f64.powi(exponent) * (1.0 - f64::from(rng.u8(..4)) * 2f64.powi(-26));
    format.encode(Number::Float(value)).expect("a float format").wrapping_add_signed(rng.i64(-1..=1))
}

/// Around the ends of the narrower integer and float types.
fn near_limit(format: Format, rng: &mut Rng) -> u64 {
    const EXPONENTS: [i32; 22] =
        [-149, -133, -126, -25, -24, -16, -14, -9, -6, -1, 0, 7, 8, 9, 15, 16, 23, 31, 32, 63, 64, 128];
    let scale = [1.0, 1.0, 1.5, 0.875, 0.5 + rng.f64()][rng.usize(..5)] * if rng.bool() { 1.0 } else { -1.0 };
    let value = scale * 2f64.powi(EXPONENTS[rng.usize(..EXPONENTS.len())]);
    format.encode(Number::Float(value)).expect("a float format").wrapping_add_signed(rng.i64(-1..=1))
}
