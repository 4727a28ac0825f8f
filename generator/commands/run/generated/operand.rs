//! Random operands that favour the values at which instructions go wrong.

use super::super::format::{Format, Number};
use super::form::{Hole, Type};
use crate::execution::edges::random;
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
            (_, _, kind) => match (kind, format.float_type()) {
                (2, Some(float)) => random::float_near_limit(rng, float),
                (3, Some(float)) => random::float_near_underflow(rng, float),
                _ => format.random(rng),
            },
        };
        (bits & format.mask()) << (index * format.bits())
    };
    (0..ty.lanes).map(&mut lane).sum()
}

fn number(format: Format, value: i128) -> u64 {
    format.encode(Number::Int(value)).expect("every format holds an integer")
}

fn near_tie(format: Format, rng: &mut Rng) -> u64 {
    let bits = match format.float_type() {
        Some(float) => random::float_near_limit(rng, float) ^ rng.u64(..) & format.mask() >> 12,
        None => rng.u64(..) & format.mask() >> rng.u32(..format.bits()),
    };
    random::near_tie(rng, bits, format.bits())
}
