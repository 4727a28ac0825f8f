//! How one number is held in device memory.

use crate::execution::edges::random;
use crate::execution::eval;
use crate::languages::ir::FloatType;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    pub fn to_float(self) -> f64 {
        match self {
            Number::Int(int) => int as f64,
            Number::Float(float) => float,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    Bool,
    Unsigned(u32),
    Signed(u32),
    Float { exponent: u32, fraction: u32 },
}

impl Format {
    pub const F16: Format = Format::Float { exponent: 5, fraction: 10 };
    pub const BF16: Format = Format::Float { exponent: 8, fraction: 7 };
    pub const F32: Format = Format::Float { exponent: 8, fraction: 23 };
    pub const F64: Format = Format::Float { exponent: 11, fraction: 52 };

    pub fn bits(self) -> u32 {
        match self {
            Format::Bool => 8,
            Format::Unsigned(bits) | Format::Signed(bits) => bits,
            Format::Float { exponent, fraction } => 1 + exponent + fraction,
        }
    }

    pub fn bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Format::Float { .. })
    }

    /// The IR's type for a float format, or `None` for an integer.
    pub fn float_type(self) -> Option<FloatType> {
        match self {
            Format::F16 => Some(FloatType::Half),
            Format::BF16 => Some(FloatType::BFloat),
            Format::F32 => Some(FloatType::Float),
            Format::Float { .. } => Some(FloatType::Double),
            _ => None,
        }
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// A float is rounded once, to nearest even. In a format narrower than a double, every NaN becomes the default one.
    pub fn encode(self, number: Number) -> Result<u64, String> {
        let value = number.to_float();
        match (self.float_type(), number) {
            (Some(FloatType::Double), _) => Ok(value.to_bits()),
            (Some(float), _) => {
                Ok(eval::Number::round(float, if value.is_nan() { f64::NAN } else { value }).number.bits)
            }
            (None, Number::Float(_)) => Err(format!("{value:?} is a float where an integer is needed")),
            (None, Number::Int(int)) if self == Format::Bool => Ok(u64::from(int != 0)),
            (None, Number::Int(int)) => Ok(int as u64 & self.mask()),
        }
    }

    pub fn decode(self, bits: u64) -> Number {
        match (self.float_type(), self) {
            (Some(format), _) => Number::Float(eval::Number { format, bits }.value()),
            (None, Format::Signed(width)) if bits & self.sign() != 0 => Number::Int(i128::from(bits) - (1 << width)),
            (None, _) => Number::Int(bits.into()),
        }
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.decode(bits).to_float().is_nan()
    }

    /// A value's place among all values of the format, so that neighbouring floats differ by one.
    pub fn rank(self, bits: u64) -> i128 {
        match self.decode(bits) {
            Number::Int(int) => int,
            Number::Float(_) if bits & self.sign() != 0 => -i128::from(bits ^ self.sign()),
            Number::Float(_) => bits.into(),
        }
    }

    /// Half of the values are at or next to an edge case, such as 0 or infinity, which uniform bits seldom hit.
    pub fn random(self, rng: &mut fastrand::Rng) -> u64 {
        let bits = match self.float_type() {
            _ if self == Format::Bool => rng.u64(0..2),
            _ if rng.bool() => rng.u64(..),
            // Infinity's neighbour is a signalling NaN, which the edge values leave out.
            Some(float) => random::float(rng, float).wrapping_add_signed(random::nudge(rng)),
            None => random::integer(rng, self.bits()).word(),
        };
        bits & self.mask()
    }

    pub fn show(self, bits: u64) -> String {
        match self.decode(bits) {
            Number::Int(int @ 0..10) => int.to_string(),
            Number::Int(int) => format!("{int} ({bits:#x})"),
            Number::Float(float) => format!("{float:?} ({bits:#x})"),
        }
    }

    pub fn show_rank(self, rank: i128) -> String {
        let sign = if rank < 0 { self.sign() } else { 0 };
        if self.is_float() { self.show(rank.unsigned_abs() as u64 | sign) } else { rank.to_string() }
    }

    pub fn read(self, bytes: &[u8], index: usize) -> u64 {
        let mut word = [0; 8];
        word[..self.bytes()].copy_from_slice(&bytes[index * self.bytes()..][..self.bytes()]);
        u64::from_le_bytes(word)
    }

    pub fn append(self, bytes: &mut Vec<u8>, bits: u64) {
        bytes.extend_from_slice(&bits.to_le_bytes()[..self.bytes()]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_agrees_with_the_processor() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let narrow = f32::from_bits(Format::F32.random(&mut rng) as u32);
            let wide = f64::from(narrow) * (1.0 + f64::from(rng.i32(-4..5)) * 2f64.powi(-25));
            if !narrow.is_nan() {
                assert_eq!(Format::F32.decode(narrow.to_bits().into()), Number::Float(narrow.into()));
                assert_eq!(Format::F32.encode(Number::Float(wide)), Ok((wide as f32).to_bits().into()), "{wide:e}");
            }
        }
    }

    #[test]
    fn halves_round_once_and_overflow_to_infinity() {
        let just_above_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        for (value, bits) in [(just_above_a_tie, 0x3c01), (65519.0, 0x7bff), (65520.0, 0x7c00), (-6e-8, 0x8001)] {
            assert_eq!(Format::F16.encode(Number::Float(value)), Ok(bits), "{value}");
        }
        assert_eq!(Format::BF16.encode(Number::Int(-2)), Ok(0xc000));
    }
}
