//! The host's reference for rounding: exact integer arithmetic, shared with no code under test.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
}

pub const HALF: Format = Format { exponent_bits: 5, fraction_bits: 10 };
pub const BFLOAT: Format = Format { exponent_bits: 8, fraction_bits: 7 };
pub const SINGLE: Format = Format { exponent_bits: 8, fraction_bits: 23 };
pub const DOUBLE: Format = Format { exponent_bits: 11, fraction_bits: 52 };

impl Format {
    pub fn bits(self) -> u32 {
        1 + self.exponent_bits + self.fraction_bits
    }

    pub fn sign(self) -> u128 {
        1 << (self.bits() - 1)
    }

    pub fn infinity(self) -> u128 {
        self.sign() - (1 << self.fraction_bits)
    }

    pub fn is_nan(self, bits: u128) -> bool {
        bits & (self.sign() - 1) > self.infinity()
    }

    /// The power of two that the least subnormal stands for.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1)) - self.fraction_bits as i32
    }

    /// A finite value as `mantissa * 2^exponent`.
    fn split(self, bits: u128) -> (i128, i32) {
        let magnitude = bits & (self.sign() - 1);
        let scale = (magnitude >> self.fraction_bits).saturating_sub(1);
        let mantissa = (magnitude - (scale << self.fraction_bits)) as i128;
        (if bits & self.sign() == 0 { mantissa } else { -mantissa }, self.least_exponent() + scale as i32)
    }

    /// Rounds `magnitude * 2^exponent` to nearest, ties to even.
    pub fn round(self, negative: bool, magnitude: u128, exponent: i32) -> u128 {
        let sign = if negative { self.sign() } else { 0 };
        let Some(top) = magnitude.checked_ilog2() else { return sign };
        let unit = (exponent + top as i32 - self.fraction_bits as i32).max(self.least_exponent());
        let mantissa = match unit - exponent {
            shift @ ..=0 => magnitude << -shift,
            128.. => 0,
            shift => {
                let (kept, lost, half) = (magnitude >> shift, magnitude & ((1 << shift) - 1), 1 << (shift - 1));
                kept + u128::from(lost > half || (lost == half && kept % 2 == 1))
            }
        };
        sign | ((((unit - self.least_exponent()) as u128) << self.fraction_bits) + mantissa).min(self.infinity())
    }

    pub fn decode(self, bits: u128) -> f64 {
        let (mantissa, exponent) = self.split(bits);
        let magnitude = match bits & (self.sign() - 1) {
            _ if self == DOUBLE => return f64::from_bits(bits as u64),
            magnitude if magnitude > self.infinity() => f64::NAN,
            magnitude if magnitude == self.infinity() => f64::INFINITY,
            _ => mantissa.abs() as f64 * 2f64.powi(exponent),
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    pub fn encode(self, value: f64) -> u128 {
        let (mantissa, exponent) = DOUBLE.split(value.to_bits().into());
        if value.is_nan() {
            self.sign() - 1
        } else {
            self.round(value.is_sign_negative(), mantissa.unsigned_abs(), exponent)
        }
    }

    /// `a * b + c`, rounded once.
    pub fn fused(self, operands: [u128; 3]) -> u128 {
        let [a, b, c] = operands.map(|bits| self.decode(bits));
        let nearest = a.mul_add(b, c);
        if self == DOUBLE || !nearest.is_normal() || a * b == 0.0 || c == 0.0 {
            return self.encode(nearest);
        }
        let [a, b, c] = operands.map(|bits| self.split(bits));
        let mut terms = [(a.0 * b.0, a.1 + b.1), c];
        terms.sort_by_key(|term| term.1);
        // A term that lies 78 places down can only break a tie, and does so from any distance.
        let [(low, low_exponent), (high, high_exponent)] = terms;
        let gap = (high_exponent - low_exponent).min(78);
        let sum = (high << gap) + low;
        self.round(sum < 0, sum.unsigned_abs(), high_exponent - gap)
    }

    /// Zeros, subnormals, ones, the largest values, infinities and NaNs, of both signs.
    pub fn edges(self) -> Vec<u128> {
        let (normal, one, infinity) = (1 << self.fraction_bits, self.encode(1.0), self.infinity());
        [0, 1, normal - 1, normal, one - 1, one, one + 1, infinity - 1, infinity, infinity + 1, self.sign() - 1]
            .into_iter()
            .flat_map(|bits| [bits, bits | self.sign()])
            .collect()
    }
}

#[test]
fn the_reference_agrees_with_the_processor() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let integer = random.u128(..) >> random.u32(..128);
        assert_eq!(SINGLE.round(false, integer, 0), (integer as f32).to_bits().into());
        let double = f64::from_bits(random.u64(0x3600 << 48..0x4900 << 48));
        assert_eq!(SINGLE.encode(double), (double as f32).to_bits().into());
        let [a, b, c] = [(); 3].map(|()| f32::from_bits(random.u32(..0x7f80_0000) | random.u32(..2) << 31));
        assert_eq!(SINGLE.fused([a, b, c].map(|x| x.to_bits().into())), a.mul_add(b, c).to_bits().into());
    }
}
