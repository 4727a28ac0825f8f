//! How one number is held in device memory.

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

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn encode(self, number: Number) -> Result<u64, String> {
        match (self, number) {
            (Format::F64, _) => Ok(number.to_float().to_bits()),
            (Format::Float { exponent, fraction }, _) => Ok(round(number.to_float(), exponent, fraction)),
            (_, Number::Float(float)) => Err(format!("{float:?} is a float where an integer is needed")),
            (Format::Bool, Number::Int(int)) => Ok(u64::from(int != 0)),
            (_, Number::Int(int)) => Ok(int as u64 & self.mask()),
        }
    }

    pub fn decode(self, bits: u64) -> Number {
        let negative = bits & self.sign() != 0;
        match self {
            Format::Signed(width) if negative => Number::Int(i128::from(bits) - (1 << width)),
            Format::Bool | Format::Unsigned(_) | Format::Signed(_) => Number::Int(bits.into()),
            Format::F64 => Number::Float(f64::from_bits(bits)),
            Format::Float { exponent, fraction } => {
                let field = (bits & !self.sign()) >> fraction;
                let low = bits & ((1 << fraction) - 1);
                let least = least_exponent(exponent) - fraction as i32;
                let size = match field {
                    0 => low as f64 * 2f64.powi(least),
                    _ if field < (1 << exponent) - 1 => {
                        (low | 1 << fraction) as f64 * 2f64.powi(least + field as i32 - 1)
                    }
                    _ if low == 0 => f64::INFINITY,
                    _ => f64::NAN,
                };
                Number::Float(if negative { -size } else { size })
            }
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
        let edges: &[u64] = match self {
            Format::Bool => return rng.u64(0..2),
            Format::Float { exponent, fraction } => {
                let infinity = ((1 << exponent) - 1) << fraction;
                let one = ((1 << (exponent - 1)) - 1) << fraction;
                &[0, 1 << fraction, one, one + rng.u64(..4 << fraction), one - rng.u64(..4 << fraction), infinity]
            }
            _ => &[0, 1 << rng.u32(..self.bits()), rng.u64(..64)],
        };
        if rng.bool() {
            return rng.u64(..) & self.mask();
        }
        let near = edges[rng.usize(..edges.len())].wrapping_add_signed([0, 0, 1, -1][rng.usize(..4)]);
        (near ^ if rng.bool() { self.sign() } else { 0 }) & self.mask()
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

fn least_exponent(exponent_bits: u32) -> i32 {
    2 - (1 << (exponent_bits - 1))
}

/// Rounds once, to nearest even. Going through `f32` would round twice.
fn round(value: f64, exponent_bits: u32, fraction: u32) -> u64 {
    let infinity = ((1u64 << exponent_bits) - 1) << fraction;
    if value.is_nan() {
        return infinity | 1 << (fraction - 1);
    }
    let least = least_exponent(exponent_bits);
    let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least);
    let steps = (value.abs() * 2f64.powi(fraction as i32 - exponent)).round_ties_even() as u64;
    let size = (((exponent - least) as u64) << fraction).saturating_add(steps).min(infinity);
    size | u64::from(value.is_sign_negative()) << (exponent_bits + fraction)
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
