//! The conversions of `cvt` to and from the microscaling formats: floats of four and six bits, and their scales. These
//! formats have no arithmetic, and so few codes that each is rounded by a search of its values.

use super::float::Clamp;
use super::format::{Format, NEAREST};
use super::types::{Class, Type};
use super::value::{Word, mask};
use rustc_apfloat::Round;

/// A format whose name in PTX is that of its pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum MicroFormat {
    #[strum(serialize = "e2m1x2")]
    E2m1,
    #[strum(serialize = "e2m3x2")]
    E2m3,
    #[strum(serialize = "e3m2x2")]
    E3m2,
    /// A power of two, with no sign and no zero. It is the only one of these formats that has a NaN.
    #[strum(serialize = "ue8m0x2")]
    Ue8m0,
}

const SCALE_NAN: u64 = 0xff;

impl MicroFormat {
    /// The type of a pair. Six bits are padded to a byte.
    pub fn pair(self) -> Type {
        Type { class: Class::Bits, bits: if self == Self::E2m1 { 4 } else { 8 }, lanes: 2 }
    }

    /// The widths of the exponent and of the fraction.
    fn fields(self) -> (u32, u32) {
        match self {
            Self::E2m1 => (2, 1),
            Self::E2m3 => (2, 3),
            Self::E3m2 => (3, 2),
            Self::Ue8m0 => (8, 0),
        }
    }

    fn sign(self) -> u64 {
        let (exponent, fraction) = self.fields();
        if self == Self::Ue8m0 { 0 } else { 1 << (exponent + fraction) }
    }

    /// The code of the largest value.
    fn largest(self) -> u64 {
        if self == Self::Ue8m0 { SCALE_NAN - 1 } else { self.sign() - 1 }
    }

    /// The value of a code that has no sign.
    fn magnitude(self, code: u64) -> f64 {
        let (exponent_bits, fraction_bits) = self.fields();
        let (exponent, steps) = (code >> fraction_bits, 1 << fraction_bits);
        let fraction = (code % steps) as f64 / steps as f64;
        let bias = mask(exponent_bits - 1) as i32;
        match exponent {
            0 if self != Self::Ue8m0 => libm::ldexp(fraction, 1 - bias),
            _ => libm::ldexp(1.0 + fraction, exponent as i32 - bias),
        }
    }

    /// Rounds a magnitude to a code. The code after the largest stands for an overflow.
    fn round(self, magnitude: f64, round: Round) -> u64 {
        let is_enough = |code: &u64| {
            let (value, next) = (self.magnitude(*code), self.magnitude(code + 1));
            let middle = value.midpoint(next);
            match round {
                Round::TowardZero => magnitude < next,
                Round::TowardPositive => magnitude <= value,
                _ => magnitude < middle || magnitude == middle && code.is_multiple_of(2),
            }
        };
        (0..=self.largest()).find(is_enough).unwrap_or(self.largest() + 1)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MicroConversion {
    pub format: MicroFormat,
    /// The type of the other side: a pair, or `f32` for two operands.
    pub wide: Type,
    pub narrows: bool,
    pub round: Round,
    pub is_relu: bool,
    /// Whether the instruction has `.satfinite`.
    pub stays_finite: bool,
}

impl MicroConversion {
    /// Whether the ISA has this combination of types and modifiers.
    pub fn is_valid(&self) -> bool {
        use Format::{Bf16, F16, F32};
        let (wide, is_nearest) = ((self.wide.format(), self.wide.lanes), self.round == NEAREST);
        match (self.format == MicroFormat::Ue8m0, self.narrows) {
            (true, true) => {
                let is_directed = matches!(self.round, Round::TowardZero | Round::TowardPositive);
                matches!(wide, (Some(F32), 1) | (Some(Bf16), 2)) && is_directed && !self.is_relu
            }
            (true, false) => wide == (Some(Bf16), 2) && is_nearest && !self.is_relu && !self.stays_finite,
            (false, true) => matches!(wide, (Some(F32), 1) | (Some(F16 | Bf16), 2)) && is_nearest && self.stays_finite,
            (false, false) => wide == (Some(F16), 2) && is_nearest && !self.stays_finite,
        }
    }

    /// Converts the operands. Where two scalars make a pair, the first is its upper half.
    pub fn apply(&self, a: Word, b: Word) -> Word {
        let (pair, wide) = (self.format.pair(), self.wide);
        let format = wide.format().expect("a valid conversion has floats on its wide side");
        match (self.narrows, wide.lanes) {
            (true, 1) => pair.pack(|index| self.narrow(format, if index == 0 { b } else { a })),
            (true, _) => pair.pack(|index| self.narrow(format, wide.lane(a, index))),
            (false, _) => wide.pack(|index| self.widen(format, pair.lane(a, index))),
        }
    }

    fn narrow(&self, source: Format, input: Word) -> Word {
        let (format, value) = (self.format, source.to_f64(input.bits));
        let code = match format {
            MicroFormat::Ue8m0 if value.is_nan() => SCALE_NAN,
            _ if value.is_nan() => format.largest(),
            _ if self.is_relu && value.is_sign_negative() => 0,
            _ => {
                let limit = if self.stays_finite { format.largest() } else { SCALE_NAN };
                let sign = if value.is_sign_negative() { format.sign() } else { 0 };
                sign | format.round(value.abs(), self.round).min(limit)
            }
        };
        Word::exact(code).depending_on(&[source.settled(input)])
    }

    fn widen(&self, to: Format, input: Word) -> Word {
        let (format, code) = (self.format, input.bits);
        let result = match code & !format.sign() {
            SCALE_NAN if format == MicroFormat::Ue8m0 => to.nan(),
            // The ISA requires the padding of six bits to be zero.
            unsigned if unsigned > format.largest() => Word::garbage(code),
            unsigned => {
                let sign = if code == unsigned { 0 } else { to.sign() };
                let clamp = if self.is_relu { Clamp::Relu } else { Clamp::None };
                clamp.apply(to, sign | to.round(format.magnitude(unsigned), NEAREST))
            }
        };
        result.depending_on(&[input])
    }
}
