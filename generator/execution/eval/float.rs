//! IEEE 754 numbers in the four formats that a GPU has, rounded to nearest even.

use super::Integer;
use crate::languages::ir::FloatType;
use num_bigint::BigInt;
use num_traits::FromPrimitive;
use rustc_apfloat::{Float, FloatConvert, Status, StatusAnd, ieee};

#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub format: FloatType,
    pub bits: u64,
}

#[derive(Clone, Copy)]
pub struct Rounded {
    pub number: Number,
    pub is_exact: bool,
}

/// Evaluates `$body` with `$F` as the format's type. The evaluator stops before it meets a wider one.
macro_rules! in_format {
    ($format:expr, $F:ident => $body:expr) => {
        match $format {
            FloatType::Half => {
                type $F = ieee::Half;
                $body
            }
            FloatType::BFloat => {
                type $F = ieee::BFloat;
                $body
            }
            FloatType::Float => {
                type $F = ieee::Single;
                $body
            }
            _ => {
                type $F = ieee::Double;
                $body
            }
        }
    };
}

fn rounded<F: Float>(format: FloatType, result: StatusAnd<F>) -> Rounded {
    let number = Number { format, bits: result.value.to_bits() as u64 };
    Rounded { number, is_exact: !result.status.contains(Status::INEXACT) }
}

impl Number {
    fn read<F: Float>(self) -> F {
        F::from_bits(self.bits.into())
    }

    pub fn with_bits(self, bits: u64) -> Self {
        Self { bits, ..self }
    }

    #[inline]
    pub fn sign_bit(self) -> u64 {
        1 << (self.format.bits() - 1)
    }

    /// The bits of the least normal number. All lower bits belong to the fraction.
    #[inline]
    pub fn least_normal(self) -> u64 {
        1 << (in_format!(self.format, F => F::PRECISION) - 1)
    }

    /// The bits of infinity, which are also the mask of the exponent.
    #[inline]
    pub fn infinity(self) -> u64 {
        self.sign_bit() - self.least_normal()
    }

    #[inline]
    pub fn quiet_bit(self) -> u64 {
        self.least_normal() >> 1
    }

    #[inline]
    pub fn magnitude(self) -> u64 {
        self.bits & !self.sign_bit()
    }

    pub fn is_negative(self) -> bool {
        self.bits & self.sign_bit() != 0
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.magnitude() == 0
    }

    #[inline]
    pub fn is_subnormal(self) -> bool {
        (1..self.least_normal()).contains(&self.magnitude())
    }

    #[inline]
    pub fn is_infinite(self) -> bool {
        self.magnitude() == self.infinity()
    }

    #[inline]
    pub fn is_nan(self) -> bool {
        self.magnitude() > self.infinity()
    }

    pub fn is_signalling(self) -> bool {
        self.is_nan() && self.bits & self.quiet_bit() == 0
    }

    /// The number's bit in the mask of `llvm.is.fpclass`.
    pub fn class(self) -> u32 {
        if self.is_nan() {
            return if self.is_signalling() { 1 } else { 2 };
        }
        let rank =
            [self.is_zero(), self.is_subnormal(), !self.is_infinite(), true].iter().take_while(|is| !**is).count();
        if self.is_negative() { 1 << (5 - rank) } else { 1 << (6 + rank) }
    }

    /// The number as a double, which holds every value of every format exactly.
    #[inline]
    pub fn value(self) -> f64 {
        match self.format {
            FloatType::Double => f64::from_bits(self.bits),
            FloatType::Float => f32::from_bits(self.bits as u32).into(),
            _ => {
                let wide: ieee::Double = in_format!(self.format, F => self.read::<F>().convert(&mut false).value);
                f64::from_bits(wide.to_bits() as u64)
            }
        }
    }

    pub fn round(format: FloatType, value: f64) -> Rounded {
        let wide = ieee::Double::from_bits(value.to_bits().into());
        in_format!(format, F => rounded::<F>(format, wide.convert(&mut false)))
    }

    pub fn from_integer(format: FloatType, integer: &Integer) -> Rounded {
        // One sticky bit stands for all the dropped bits, which matter only for rounding.
        let (magnitude, dropped) = (integer.abs(), integer.length().saturating_sub(64));
        let top = (&magnitude >> dropped).word() | u64::from(!magnitude.unsigned(dropped).is_zero());
        let Rounded { number, is_exact } = in_format!(format, F => {
            rounded(format, F::from_u128(top.into()).map(|number| number.scalbn(dropped.min(4096) as i32)))
        });
        let sign = if *integer < Integer::ZERO { number.sign_bit() } else { 0 };
        Rounded { number: number.with_bits(number.bits | sign), is_exact: is_exact && !number.is_infinite() }
    }

    /// Rounds towards zero. Returns `None` for infinity and NaN.
    pub fn truncate(value: f64) -> Option<Integer> {
        if value.abs() < 1e38 {
            Some(Integer::Small(value as i128))
        } else {
            BigInt::from_f64(value).map(Integer::from)
        }
    }

    pub fn plus(self, other: Self) -> Rounded {
        in_format!(self.format, F => rounded(self.format, self.read::<F>() + other.read()))
    }

    pub fn minus(self, other: Self) -> Rounded {
        self.plus(other.with_bits(other.bits ^ other.sign_bit()))
    }

    pub fn times(self, other: Self) -> Rounded {
        in_format!(self.format, F => rounded(self.format, self.read::<F>() * other.read()))
    }

    pub fn over(self, other: Self) -> Rounded {
        in_format!(self.format, F => rounded(self.format, self.read::<F>() / other.read()))
    }

    pub fn fused(self, factor: Self, addend: Self) -> Rounded {
        in_format!(self.format, F => rounded(self.format, self.read::<F>().mul_add(factor.read(), addend.read())))
    }

    /// Takes the root in double precision. Rounding twice is harmless, since a double has more than twice the digits of
    /// the narrower formats.
    pub fn square_root(self) -> Rounded {
        let number = Self::round(self.format, self.value().sqrt()).number;
        let square = number.times(number);
        Rounded { number, is_exact: square.is_exact && square.number.magnitude() == self.magnitude() }
    }
}
