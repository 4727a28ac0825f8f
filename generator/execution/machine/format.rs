//! IEEE arithmetic in each floating-point format, on bits. What a NaN's bits are is left to the callers.

use super::value::{Word, mask};
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

pub const NEAREST: Round = Round::NearestTiesToEven;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
}

/// Evaluates the expression with `$soft` as the format's soft float.
macro_rules! soft {
    ($format:expr, $soft:ident => $value:expr) => {
        soft!(@arms $format, $soft, $value, E4m3 Float8E4M3FN, E5m2 Float8E5M2, F16 Half, Bf16 BFloat, F32 Single, F64 Double)
    };
    (@arms $format:expr, $soft:ident, $value:expr, $($name:ident $ty:ty),*) => {
        match $format {
            $(Format::$name => {
                type $soft = $ty;
                $value
            })*
        }
    };
}

fn read<F: Float>(bits: u64) -> F {
    F::from_bits(bits.into())
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

impl Format {
    pub const fn bits(self) -> u32 {
        match self {
            Self::E4m3 | Self::E5m2 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub const fn fraction(self) -> u64 {
        mask(match self {
            Self::E4m3 => 3,
            Self::E5m2 => 2,
            Self::F16 => 10,
            Self::Bf16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        })
    }

    pub const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub const fn exponent(self) -> u64 {
        (self.sign() - 1) & !self.fraction()
    }

    pub const fn quiet_bit(self) -> u64 {
        self.fraction().div_ceil(2)
    }

    pub const fn one(self) -> u64 {
        self.exponent() >> 1 & self.exponent()
    }

    /// The largest finite value. `e4m3` has no infinity, and one NaN of each sign.
    pub fn largest(self) -> u64 {
        if self == Self::E4m3 { 0x7e } else { self.exponent() - 1 }
    }

    pub fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.largest() + u64::from(self != Self::E4m3)
    }

    /// Turns a subnormal into a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.exponent() == 0 { bits & self.sign() } else { bits }
    }

    /// Flushes a result as the GPU does, which first rounds as if the exponent had no limit. So a result that only the
    /// coarser rounding of subnormals makes normal is flushed too. `doubled` gives twice the true result, rounded,
    /// which detects that case.
    pub fn flush_result(self, bits: u64, doubled: impl FnOnce() -> u64) -> u64 {
        let least_normal = self.fraction() + 1;
        let is_tiny = self.magnitude(bits) == least_normal && self.magnitude(doubled()) < 2 * least_normal;
        if is_tiny { bits & self.sign() } else { self.flush(bits) }
    }

    /// The NaN that an operation produces. Only its being a quiet NaN is certain, so its other bits are marked as
    /// uncertain.
    pub fn nan(self) -> Word {
        let payload = if self == Self::E4m3 { 0 } else { self.fraction() >> 1 };
        let bits = if self == Self::F64 { 0xfff8 << 48 } else { self.sign() - 1 };
        Word { bits, undefined: 0, uncertain: self.sign() | payload }
    }

    /// A NaN that is either passed through, or replaced by the canonical one, whose fraction is all ones.
    pub fn passed_nan(self, nan: Word) -> Word {
        Word { uncertain: nan.uncertain | self.sign() | self.fraction() & !nan.bits, ..nan }
    }

    /// The operand as an operation sees it. A NaN counts as exact, since its payload makes no difference.
    pub fn settled(self, word: Word) -> Word {
        if self.is_nan(word.bits & !word.unknown()) { Word::exact(word.bits) } else { word }
    }

    /// Converts to a double, which is exact for every format.
    pub fn to_f64(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => single(bits).into(),
            Self::Bf16 => single(bits << 16).into(),
            _ => {
                let double: Double = soft!(self, F => read::<F>(bits).convert(&mut false).value);
                f64::from_bits(double.to_bits() as u64)
            }
        }
    }

    pub fn round(self, value: f64, round: Round) -> u64 {
        match (self, round) {
            (Self::F64, _) => value.to_bits(),
            (Self::F32, NEAREST) => (value as f32).to_bits().into(),
            _ => soft!(self, F => {
                FloatConvert::<F>::convert_r(read::<Double>(value.to_bits()), round, &mut false).value.to_bits() as u64
            }),
        }
    }

    pub fn round_integer(self, value: i128, round: Round) -> u64 {
        match (self, round) {
            (Self::F64, NEAREST) => (value as f64).to_bits(),
            (Self::F32, NEAREST) => (value as f32).to_bits().into(),
            _ => soft!(self, F => F::from_i128_r(value, round).value.to_bits() as u64),
        }
    }

    pub fn add(self, a: u64, b: u64, round: Round) -> u64 {
        match (self, round) {
            (Self::F64, NEAREST) => (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
            (Self::F32, NEAREST) => (single(a) + single(b)).to_bits().into(),
            _ => soft!(self, F => read::<F>(a).add_r(read(b), round).value.to_bits() as u64),
        }
    }

    pub fn mul(self, a: u64, b: u64, round: Round) -> u64 {
        match (self, round) {
            (Self::F64, NEAREST) => (f64::from_bits(a) * f64::from_bits(b)).to_bits(),
            (Self::F32, NEAREST) => (single(a) * single(b)).to_bits().into(),
            _ => soft!(self, F => read::<F>(a).mul_r(read(b), round).value.to_bits() as u64),
        }
    }

    pub fn fma(self, a: u64, b: u64, c: u64, round: Round) -> u64 {
        match (self, round) {
            (Self::F64, NEAREST) => f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits(),
            (Self::F32, NEAREST) => single(a).mul_add(single(b), single(c)).to_bits().into(),
            _ => soft!(self, F => read::<F>(a).mul_add_r(read(b), read(c), round).value.to_bits() as u64),
        }
    }

    pub fn div(self, a: u64, b: u64, round: Round) -> u64 {
        match (self, round) {
            (Self::F64, NEAREST) => (f64::from_bits(a) / f64::from_bits(b)).to_bits(),
            (Self::F32, NEAREST) => (single(a) / single(b)).to_bits().into(),
            _ => soft!(self, F => read::<F>(a).div_r(read(b), round).value.to_bits() as u64),
        }
    }

    pub fn sqrt(self, a: u64, round: Round) -> u64 {
        // Rounding a square root twice is harmless when the first format is more than twice as precise.
        let nearest = self.round(self.to_f64(a).sqrt(), NEAREST);
        if round == NEAREST || self.is_nan(nearest) {
            return nearest;
        }
        // The square of a double is exact in a quad.
        let quad = |bits| -> Quad { read::<Double>(self.to_f64(bits).to_bits()).convert(&mut false).value };
        let (square, wanted) = ((quad(nearest) * quad(nearest)).value, quad(a));
        match round {
            Round::TowardPositive => nearest + u64::from(square < wanted),
            _ => nearest - u64::from(square > wanted),
        }
    }
}
