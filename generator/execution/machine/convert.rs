//! The conversions of `cvt`.

use super::float::Clamp;
use super::format::Format;
use super::types::Type;
use super::value::Word;
use rustc_apfloat::Round;

/// The bits of an `f32` that a `tf32` does not have.
pub const BELOW_TF32: u64 = 0x1fff;

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    pub to: Type,
    pub from: Type,
    pub round: Round,
    /// Whether the result is rounded to a whole number, as with `.rni` or `.rzi`.
    pub is_to_integral: bool,
    /// Whether the result is a `tf32`, which is an `f32` with a shorter fraction.
    pub is_to_tf32: bool,
    /// Whether the instruction has `.ftz`, which only concerns `f32`.
    pub flushes: bool,
    pub clamp: Clamp,
    /// Whether the instruction has `.satfinite`.
    pub stays_finite: bool,
}

impl Conversion {
    /// Converts the operands. Where two scalars make a pair, the first is its upper half.
    pub fn apply(&self, a: Word, b: Word) -> Word {
        match (self.to.lanes, self.from.lanes) {
            (1, _) => self.lane(a),
            (_, 1) => self.to.pack(|index| self.lane(if index == 0 { b } else { a })),
            _ => self.to.pack(|index| self.lane(self.from.lane(a, index))),
        }
    }

    fn lane(&self, input: Word) -> Word {
        let Self { to, from, .. } = *self;
        match (to.format(), from.format()) {
            (None, None) if self.clamp == Clamp::None => input.map(|bits| to.extend(from.extend(bits))),
            (None, None) => Word::exact(to.saturate(from.integer(input.bits))).depending_on(&[input]),
            (Some(format), None) => self
                .clamp
                .apply(format, format.round_integer(from.integer(input.bits), self.round))
                .depending_on(&[input]),
            (None, Some(source)) => {
                Word::exact(self.to_integer(source, input.bits)).depending_on(&[source.settled(input)])
            }
            (Some(format), Some(source)) => self.to_float(format, source, input).depending_on(&[source.settled(input)]),
        }
    }

    fn value(&self, source: Format, bits: u64) -> f64 {
        // On the way to `f16` the GPU ignores `.ftz`.
        let flushes = self.flushes && source == Format::F32 && self.to.format() != Some(Format::F16);
        let value = source.to_f64(if flushes { source.flush(bits) } else { bits });
        match self.round {
            _ if !self.is_to_integral => value,
            Round::TowardZero => value.trunc(),
            Round::TowardNegative => value.floor(),
            Round::TowardPositive => value.ceil(),
            _ => value.round_ties_even(),
        }
    }

    fn to_integer(self, source: Format, bits: u64) -> u64 {
        match self.value(source, bits) {
            value if !value.is_nan() => self.to.saturate(value as i128),
            _ if source == Format::F64 || self.to.bits == 64 => self.to.extend(1 << (self.to.bits - 1)),
            _ => 0,
        }
    }

    fn to_float(self, format: Format, source: Format, input: Word) -> Word {
        if source.is_nan(input.bits) && self.clamp != Clamp::Unit {
            // Some conversions need no arithmetic, so ptxas may compile them to a move or a shift, which keeps the
            // NaN's payload.
            return match (format, source) {
                _ if self.is_to_tf32 => Word { uncertain: u64::MAX, ..format.nan() },
                (Format::F32, Format::Bf16) => format.passed_nan(input.map(|bits| bits << 16)),
                _ if format == source && !self.is_to_integral => format.passed_nan(input),
                _ => format.nan(),
            };
        }
        let mut value = self.value(source, input.bits);
        if self.stays_finite {
            let largest = format.to_f64(format.largest() & if self.is_to_tf32 { !BELOW_TF32 } else { u64::MAX });
            value = value.clamp(-largest, largest);
        }
        let mut bits = format.round(value, self.round);
        if self.flushes && format == Format::F32 {
            bits = format.flush_result(bits, || format.round(2.0 * value, self.round));
        }
        self.clamp.apply(format, if self.is_to_tf32 { self.round_to_tf32(bits) } else { bits })
    }

    fn round_to_tf32(&self, bits: u64) -> u64 {
        let half = BELOW_TF32 / 2;
        let carry = match self.round {
            Round::NearestTiesToAway => half + 1,
            Round::NearestTiesToEven => half + u64::from(bits & (BELOW_TF32 + 1) != 0),
            _ => 0,
        };
        (bits + carry) & !BELOW_TF32
    }
}
