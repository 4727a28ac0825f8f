//! Floating-point instructions: their modifiers, their NaNs, and which results may differ on a GPU.

use super::format::{Format, NEAREST};
use super::types::Type;
use super::value::Word;
use rustc_apfloat::Round;
use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum FloatKind {
    Add,
    Sub,
    Mul,
    #[strum(serialize = "fma", serialize = "mad")]
    Fma,
    Div,
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
    Abs,
    Neg,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Stated(Round),
    /// The result is rounded to nearest, unless ptxas fuses a `mul` with an `add` or a `sub`.
    Default,
    /// The result is approximate, as with `.approx` and `.full`.
    Approximate,
    /// The result is an approximation that is taken to be the nearest value. Only restated machine code has `.nominal`.
    Nominal,
}

/// What is done to a result after rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clamp {
    None,
    /// `.sat` clamps the result to the range from 0 to 1.
    Unit,
    Relu,
}

#[derive(Clone, Copy, Debug)]
pub struct FloatOp {
    pub kind: FloatKind,
    pub ty: Type,
    pub format: Format,
    pub rounding: Rounding,
    pub flushes: bool,
    pub clamp: Clamp,
    /// Whether a `min` or a `max` has `.NaN`.
    pub propagates_nan: bool,
    /// Whether a `min` or a `max` has `.abs`.
    pub takes_magnitudes: bool,
    /// Whether a `min` or a `max` has `.xorsign`.
    pub xors_signs: bool,
}

impl Clamp {
    /// Clamps a result, and gives a NaN its canonical form.
    pub fn apply(self, format: Format, bits: u64) -> Word {
        match self {
            Self::Unit if format.is_nan(bits) => Word::exact(0),
            _ if format.is_nan(bits) => format.nan(),
            Self::Unit | Self::Relu if bits & format.sign() != 0 => Word::exact(0),
            Self::Unit => Word::exact(bits.min(format.one())),
            _ => Word::exact(bits),
        }
    }
}

/// A thread's latest products that ptxas may leave unrounded. They are found by value, since ptxas sees through moves.
#[derive(Clone, Default)]
pub struct Products(VecDeque<Product>);

#[derive(Clone)]
struct Product {
    format: Format,
    factors: [u64; 2],
    rounded: u64,
}

impl Products {
    const KEPT: usize = 32;

    fn record(&mut self, product: Product) {
        self.0.truncate(Self::KEPT - 1);
        self.0.push_front(product);
    }

    /// The results of `term + other` if `term` is one of the products, or its negation, and ptxas fuses the two.
    fn fused(&self, format: Format, term: u64, other: u64) -> impl Iterator<Item = u64> {
        let equal = self.0.iter().filter(move |it| it.format == format && format.magnitude(it.rounded ^ term) == 0);
        equal.map(move |it| format.fma(it.factors[0] ^ it.rounded ^ term, it.factors[1], other, NEAREST))
    }

    /// The results of `term * other` if `term` is one of the products, or its negation, and ptxas merges the two. It
    /// does that where one of the three factors is a small power of two, and then rounds only once.
    fn scaled(&self, term: u64, other: u64) -> impl Iterator<Item = u64> {
        let format = Format::F32;
        let equal = self.0.iter().filter(move |it| it.format == format && format.magnitude(it.rounded ^ term) == 0);
        let factors =
            equal.map(move |it| [it.factors[0] ^ it.rounded ^ term, it.factors[1], other].map(|it| format.to_f64(it)));
        let is_scale = |factor: &f64| [0.125, 0.25, 0.5, 2.0, 4.0, 8.0].contains(&factor.abs());
        factors
            .filter(move |factors| factors.iter().any(is_scale))
            .map(move |[a, b, c]| format.round(a * b * c, NEAREST))
    }
}

impl FloatOp {
    pub fn new(kind: FloatKind, ty: Type) -> Option<Self> {
        let (format, rounding, clamp) = (ty.format()?, Rounding::Stated(NEAREST), Clamp::None);
        Some(Self {
            kind,
            ty,
            format,
            rounding,
            flushes: false,
            clamp,
            propagates_nan: false,
            takes_magnitudes: false,
            xors_signs: false,
        })
    }

    pub fn operand_count(&self) -> usize {
        use FloatKind::*;
        match self.kind {
            Fma => 3,
            Add | Sub | Mul | Div | Min | Max => 2,
            _ => 1,
        }
    }

    pub fn apply(&self, inputs: [Word; 3], products: &mut Products) -> Word {
        match self.ty.lanes {
            1 => self.lane(inputs, products),
            _ => self.ty.pack(|index| self.lane(inputs.map(|input| self.ty.lane(input, index)), products)),
        }
    }

    /// The fast path for a result that the host computes in one instruction. It returns `None` where [`Self::apply`] is
    /// needed.
    #[inline(always)]
    pub fn apply_plain(&self, [a, b, c]: &[Word; 3]) -> Option<Word> {
        let is_plain = self.rounding == Rounding::Stated(NEAREST) && self.ty.lanes == 1 && self.clamp == Clamp::None;
        if !is_plain || self.flushes || a.unknown() | b.unknown() | c.unknown() != 0 {
            return None;
        }
        let ([a, b, c], format) = ([a.bits, b.bits, c.bits], self.format);
        let bits = match self.kind {
            FloatKind::Add => format.add(a, b, NEAREST),
            FloatKind::Mul => format.mul(a, b, NEAREST),
            FloatKind::Fma => format.fma(a, b, c, NEAREST),
            _ => return None,
        };
        (!format.is_nan(bits)).then_some(Word::exact(bits))
    }

    fn flushed(&self, bits: u64) -> u64 {
        if self.flushes { self.format.flush(bits) } else { bits }
    }

    fn lane(&self, inputs: [Word; 3], products: &mut Products) -> Word {
        let format = self.format;
        let [a, b, c] = [self.flushed(inputs[0].bits), self.flushed(inputs[1].bits), self.flushed(inputs[2].bits)];
        let mut result = match self.kind {
            FloatKind::Abs | FloatKind::Neg => return self.with_sign(inputs[0]),
            FloatKind::Min | FloatKind::Max => self.extreme(a, b),
            _ if matches!(self.rounding, Rounding::Approximate | Rounding::Nominal) => self.approximate(a, b),
            _ => self.arithmetic([a, b, c], products),
        };
        if format.is_nan(result.bits) {
            result = self.unquieted(self.with_payload(result, inputs), inputs);
        }
        if inputs[0].unknown() | inputs[1].unknown() | inputs[2].unknown() == 0 {
            return result;
        }
        // An operand's NaN payload matters if the instruction uses its sign, or reads only its upper half, which may
        // equal that of an infinity.
        let reads_nan = self.xors_signs || self.rounding == Rounding::Approximate && self.kept_bits() != u64::MAX;
        result.depending_on(&inputs.map(|input| if reads_nan { input } else { format.settled(input) }))
    }

    /// Gives the uncertain bits of a NaN the values that they have on the GPU, where a double keeps an operand's payload.
    /// Code that branches on them then takes the GPU's path.
    fn with_payload(&self, nan: Word, inputs: [Word; 3]) -> Word {
        match inputs.iter().find(|input| self.format == Format::F64 && self.format.is_nan(input.bits)) {
            Some(operand) => Word { bits: nan.bits & !nan.uncertain | operand.bits & nan.uncertain, ..nan },
            None => nan,
        }
    }

    /// Widens the set of NaNs that a result may be. ptxas drops operations such as `x * 1` and `min(x, x)`, so a
    /// signalling NaN may come through as it is.
    fn unquieted(&self, nan: Word, inputs: [Word; 3]) -> Word {
        let format = self.format;
        let operands =
            inputs.iter().filter(|input| format.is_nan(input.bits)).map(|input| input.bits & !input.unknown());
        match operands.reduce(|a, b| a & b).filter(|common| common & format.quiet_bit() == 0) {
            // The canonical NaN has every bit of its fraction set, so it keeps all the bits that the operands have.
            // `f64` has no canonical NaN.
            Some(common) if format != Format::F64 && format.is_nan(common) => {
                Word { bits: nan.bits, ..format.passed_nan(Word::exact(common)) }
            }
            Some(_) => Word { uncertain: nan.uncertain | format.quiet_bit(), ..nan },
            None => nan,
        }
    }

    fn finish(&self, bits: u64) -> Word {
        self.clamp.apply(self.format, self.flushed(bits))
    }

    fn arithmetic(&self, [a, b, c]: [u64; 3], products: &mut Products) -> Word {
        let format = self.format;
        let round = if let Rounding::Stated(round) = self.rounding { round } else { NEAREST };
        let b = if self.kind == FloatKind::Sub { b ^ format.sign() } else { b };
        let compute = |[a, b, c]: [u64; 3]| match self.kind {
            FloatKind::Mul => format.mul(a, b, round),
            FloatKind::Fma => format.fma(a, b, c, round),
            FloatKind::Div => format.div(a, b, round),
            FloatKind::Rcp => format.div(format.one(), a, round),
            FloatKind::Sqrt => format.sqrt(a, round),
            _ => format.add(a, b, round),
        };
        let doubled = || {
            let twice = |bits| format.add(bits, bits, round);
            match self.kind {
                FloatKind::Mul | FloatKind::Fma if format.magnitude(a) > format.magnitude(b) => {
                    compute([a, twice(b), twice(c)])
                }
                FloatKind::Mul | FloatKind::Fma | FloatKind::Div => compute([twice(a), b, twice(c)]),
                FloatKind::Rcp => format.div(twice(format.one()), a, round),
                _ => twice(compute([a, b, c])),
            }
        };
        let bits = compute([a, b, c]);
        let mut result = self.clamp.apply(format, if self.flushes { format.flush_result(bits, doubled) } else { bits });
        if self.rounding == Rounding::Default {
            if self.kind == FloatKind::Mul {
                let may_scale = self.flushes && format == Format::F32;
                if may_scale && products.scaled(a, b).chain(products.scaled(b, a)).any(|it| self.finish(it) != result) {
                    result.uncertain = u64::MAX;
                }
                products.record(Product { format, factors: [a, b], rounded: result.bits });
            } else if products
                .fused(format, a, b)
                .chain(products.fused(format, b, a))
                .any(|it| self.finish(it) != result)
            {
                result.uncertain = u64::MAX;
            }
        }
        result
    }

    fn with_sign(&self, input: Word) -> Word {
        let (format, bits) = (self.format, self.flushed(input.bits));
        let word = match self.kind {
            FloatKind::Abs => Word { bits, ..input }.map(|bits| format.magnitude(bits)),
            _ => Word { bits: bits ^ format.sign(), ..input },
        };
        match format.settled(input).is_exact() {
            true if format.is_nan(bits) => format.passed_nan(word),
            _ => word.depending_on(&[input.map(|bits| format.magnitude(bits))]),
        }
    }

    /// The result of `abs` or `neg`, in which a NaN that has lost its bits is not marked uncertain. The ISA leaves open
    /// which NaN it is: a double passes through unchanged, and the others become the canonical one.
    pub fn with_lost_nans(&self, input: Word, result: Word) -> Word {
        self.ty.pack(|index| match (self.ty.lane(input, index), self.format) {
            (input, format) if !format.is_nan(input.bits & !input.unknown()) => self.ty.lane(result, index),
            (input, Format::F64) => input,
            (_, format) => Word::exact(format.nan().bits),
        })
    }

    fn extreme(&self, a: u64, b: u64) -> Word {
        let format = self.format;
        let sign = if self.xors_signs { (a ^ b) & format.sign() } else { 0 };
        let [a, b] = [a, b].map(|bits| if self.takes_magnitudes { format.magnitude(bits) } else { bits });
        // Negative zero comes before positive zero.
        let rank = |bits: u64| format.magnitude(bits) as i64 ^ -i64::from(bits & format.sign() != 0);
        let chosen = match (format.is_nan(a), format.is_nan(b)) {
            (false, false) if (rank(a) < rank(b)) == (self.kind == FloatKind::Min) => a,
            (false, false) => b,
            (false, true) if !self.propagates_nan => a,
            (true, false) if !self.propagates_nan => b,
            _ => return format.nan(),
        };
        Word::exact(chosen | sign)
    }

    /// The mask of the bits that the operation uses. `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64` read and write
    /// only the upper half.
    fn kept_bits(&self) -> u64 {
        if self.format == Format::F64 && self.flushes { u64::MAX << 32 } else { u64::MAX }
    }

    /// Stands in for an approximation with the correctly rounded value, which is certain only in the ISA's tables of
    /// special cases.
    fn approximate(&self, a: u64, b: u64) -> Word {
        let format = self.format;
        let kept = self.kept_bits();
        let (x, y) = (format.to_f64(a & kept), format.to_f64(b));
        let value = match self.kind {
            FloatKind::Div => x / y,
            FloatKind::Rcp => 1.0 / x,
            FloatKind::Sqrt => x.sqrt(),
            FloatKind::Rsqrt => 1.0 / x.sqrt(),
            FloatKind::Sin => libm::sin(x),
            FloatKind::Cos => libm::cos(x),
            FloatKind::Lg2 => libm::log2(x),
            FloatKind::Ex2 => libm::exp2(x),
            _ => libm::tanh(x),
        };
        let result = self.finish(format.round(value, NEAREST) & kept);
        let is_pinned = match self.kind {
            FloatKind::Div => x.is_nan() || y.is_nan(),
            FloatKind::Ex2 if self.flushes && 2.0 * value < format.to_f64(format.fraction()) => true,
            _ => x == 0.0 || !x.is_finite() || value.is_nan(),
        };
        if is_pinned || self.rounding == Rounding::Nominal { result } else { Word { uncertain: kept, ..result } }
    }
}
