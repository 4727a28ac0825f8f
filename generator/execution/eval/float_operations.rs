//! Instructions and intrinsics on one lane of floats, with every result that fast-math flags and attributes allow.

use super::float::Rounded;
use super::integer_operations::bitwise;
use super::{Integer, Number, Scalar};
use crate::languages::ir::{Attributes, BinaryOp, Flag, Flags, FloatPredicate, FloatType};
use smallvec::SmallVec;
use std::cmp::Ordering::{self, Equal, Greater, Less};

/// The fast-math flags and denormal modes in force, which say how far an operation may depart from IEEE 754.
#[derive(Clone, Copy, Default)]
pub struct FloatMode {
    pub flags: Flags,
    /// Whether a subnormal `float` operand or result may become zero. `flushes_others` says so for the other formats.
    pub flushes_float: bool,
    pub flushes_others: bool,
    /// Whether the run is [jittered](super::jitter). The fast paths do not implement jitter.
    pub is_jittered: bool,
}

const FUNCTION_ATTRIBUTES: [(&str, Flags); 6] = [
    ("unsafe-fp-math", Flags::of(&[Flag::Reassoc, Flag::Nsz, Flag::Arcp, Flag::Contract, Flag::Afn])),
    ("less-precise-fpmad", Flags::of(&[Flag::Contract])),
    ("no-nans-fp-math", Flags::of(&[Flag::NNan])),
    ("no-infs-fp-math", Flags::of(&[Flag::NInf])),
    ("no-signed-zeros-fp-math", Flags::of(&[Flag::Nsz])),
    ("approx-func-fp-math", Flags::of(&[Flag::Afn])),
];

impl FloatMode {
    pub fn of_function(attributes: &Attributes) -> Self {
        let is_on = |name| attributes.text(name) == Some("true");
        let flags = FUNCTION_ATTRIBUTES.iter().filter(|(name, _)| is_on(name)).map(|(_, flags)| *flags);
        let flushes = |mode: &str| ["preserve", "positive", "dynamic"].iter().any(|word| mode.contains(word));
        // LLVM 23 has both modes in one attribute, such as `denormal_fpenv(ieee, float: preservesign)`.
        let both = attributes.text("denormal_fpenv").unwrap_or_default();
        let (general, of_float) = both.split_once("float:").unwrap_or((both, ""));
        let flushes_others = flushes(general) || attributes.text("denormal-fp-math").is_some_and(flushes);
        Self {
            flags: flags.fold(Flags::default(), Flags::union),
            flushes_float: flushes_others
                || flushes(of_float)
                || attributes.text("denormal-fp-math-f32").is_some_and(flushes)
                || is_on("nvptx-f32ftz"),
            flushes_others,
            is_jittered: false,
        }
    }

    #[inline]
    pub fn may_flush(self, format: FloatType) -> bool {
        if format == FloatType::Float { self.flushes_float } else { self.flushes_others }
    }

    #[inline]
    pub fn may_flush_any(self) -> bool {
        self.flushes_float || self.flushes_others
    }

    #[inline]
    pub fn with(self, flags: Flags) -> Self {
        Self { flags: self.flags.union(flags), ..self }
    }

    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            flags: self.flags.union(other.flags),
            flushes_float: self.flushes_float || other.flushes_float,
            flushes_others: self.flushes_others || other.flushes_others,
            is_jittered: self.is_jittered || other.is_jittered,
        }
    }

    fn forbids(self, number: Number) -> bool {
        (self.flags.has(Flag::NNan) && number.is_nan()) || (self.flags.has(Flag::NInf) && number.is_infinite())
    }

    /// Whether the mode allows anything other than fusing a product with a sum.
    #[inline]
    pub fn changes_values(self) -> bool {
        self.may_flush_any()
            || self.is_jittered
            || !self.flags.without(const { Flags::of(&[Flag::Contract]).union(Flags::TAIL) }).is_empty()
    }

    pub fn may_rewrite(self) -> bool {
        // With `ninf`, contraction also turns `(x + 1) * y` into `fma(x, y, y)`.
        [Flag::Reassoc, Flag::Arcp, Flag::Afn].iter().any(|flag| self.flags.has(*flag))
            || (self.flags.has(Flag::Contract) && self.flags.has(Flag::NInf))
    }
}

/// Evaluates one operation on operands of one format, under one mode.
#[derive(Clone, Copy)]
pub struct FloatUnit {
    pub format: FloatType,
    pub float_mode: FloatMode,
}

impl FloatUnit {
    pub fn number(self, scalar: &Scalar) -> Number {
        Number { format: self.format, bits: scalar.bits.word() }
    }

    /// The values that the operation may take an operand to have, such as a subnormal or the zero that it flushes to.
    /// Returns `None` if there are more than a few.
    fn readings(self, operand: &Scalar) -> Option<SmallVec<[Number; 3]>> {
        let (number, uncertain) = (self.number(operand), operand.uncertain().word());
        let zeros = [number.with_bits(0), number.with_bits(number.sign_bit())];
        let mut readings = SmallVec::from_slice(&[number]);
        if number.is_nan() {
            // The IR does not specify whether an operation treats a signalling NaN as a quiet one.
            let is_quiet = !number.is_signalling() && uncertain & (number.infinity() | number.quiet_bit()) == 0;
            return is_quiet.then_some(readings);
        } else if number.is_zero() && (uncertain == number.sign_bit() || self.float_mode.flags.has(Flag::Nsz)) {
            readings.push(number.with_bits(number.bits ^ number.sign_bit()));
            return (uncertain & !number.sign_bit() == 0).then_some(readings);
        } else if number.is_subnormal() && self.float_mode.may_flush(self.format) {
            readings.extend(zeros);
        }
        (uncertain == 0).then_some(readings)
    }

    /// Calls `compute` on each combination of the [readings](Self::readings) of up to three operands, and merges the
    /// results. The result has `width` bits.
    fn for_all_readings(self, operands: &[&Scalar], width: u32, compute: impl Fn(&[Number]) -> Scalar) -> Scalar {
        let mut numbers: SmallVec<[Number; 3]> = operands.iter().map(|operand| self.number(operand)).collect();
        if operands.iter().any(|it| !it.is_defined()) || numbers.iter().any(|it| self.float_mode.forbids(*it)) {
            return Scalar::POISON;
        }
        let mut result = compute(&numbers);
        let readings: Option<SmallVec<[_; 3]>> = operands.iter().map(|operand| self.readings(operand)).collect();
        let Some(readings) = readings else { return result.or_uncertain(Integer::mask(width)) };
        for mut combination in 1..readings.iter().map(SmallVec::len).product() {
            for (number, choices) in numbers.iter_mut().zip(&readings) {
                (*number, combination) = (choices[combination % choices.len()], combination / choices.len());
            }
            result = result.or_else(&compute(&numbers));
        }
        result
    }

    /// Turns a computed number into a scalar, in which a NaN may have any payload.
    fn result(self, number: Number) -> Scalar {
        let unit = Self { format: number.format, ..self };
        match number.is_nan() {
            true => unit.passed_on(&Scalar::exact(number.bits | number.quiet_bit())),
            false => unit.passed_on(&Scalar::exact(number.bits)),
        }
        .or_uncertain(if number.is_nan() { number.sign_bit() | (number.quiet_bit() - 1) } else { 0 }.into())
    }

    /// Applies the flags to a float that an operation such as `select` only hands on.
    pub fn passed_on(self, value: &Scalar) -> Scalar {
        let number = self.number(value);
        // A number that was rounded up to the least normal one may be flushed too.
        let open =
            if self.float_mode.may_flush(self.format) && (1..=number.least_normal()).contains(&number.magnitude()) {
                number.bits | number.sign_bit()
            } else if number.is_zero() && self.float_mode.flags.has(Flag::Nsz) {
                number.sign_bit()
            } else if number.is_nan() && self.float_mode.flags.has(Flag::Nsz) {
                // With `nsz`, the optimiser turns a choice between a value and its negation into `fabs`.
                number.sign_bit() | ((number.least_normal() - 1) & !number.bits)
            } else {
                0
            };
        value.clone().or_uncertain(open.into()).poison_if(self.float_mode.forbids(number))
    }

    /// Evaluates an operation whose result no optimisation may change.
    fn fixed(self, operands: &[&Scalar], compute: impl Fn(&[Number]) -> Number) -> Scalar {
        self.for_all_readings(operands, self.format.bits(), |numbers| self.result(compute(numbers)))
    }

    /// Evaluates an operation that fast math may regroup or approximate.
    fn arithmetic(self, operands: &[&Scalar], is_product: bool, compute: impl Fn(&[Number]) -> Rounded) -> Scalar {
        self.for_all_readings(operands, self.format.bits(), |numbers| {
            let Rounded { number, is_exact } = compute(numbers);
            let may_be_fused = is_product && !is_exact && self.float_mode.flags.has(Flag::Contract);
            let may_be_rewritten = self.float_mode.may_rewrite()
                && !(is_exact && is_small_integer(number) && numbers.iter().all(|operand| is_small_integer(*operand)));
            self.uncertain_if(may_be_fused || may_be_rewritten, self.result(number))
        })
    }

    pub fn uncertain_if(self, is_uncertain: bool, value: Scalar) -> Scalar {
        if is_uncertain { value.or_uncertain(Integer::mask(self.format.bits())) } else { value }
    }

    pub fn binary(self, op: BinaryOp, a: &Scalar, b: &Scalar) -> Scalar {
        self.arithmetic(&[a, b], op == BinaryOp::FMul, |x| match op {
            BinaryOp::FAdd => x[0].plus(x[1]),
            BinaryOp::FSub => x[0].minus(x[1]),
            BinaryOp::FMul => x[0].times(x[1]),
            _ => {
                let rounded = match op {
                    BinaryOp::FDiv => x[0].over(x[1]),
                    _ => Number::round(self.format, libm::fmod(x[0].value(), x[1].value())),
                };
                // Fast math may multiply by the reciprocal, which only a power of two has exactly.
                let has_reciprocal = x[1].bits & (x[1].least_normal() - 1) == 0;
                Rounded { is_exact: rounded.is_exact && has_reciprocal, ..rounded }
            }
        })
    }

    /// Gives `value` the sign bit of `sign`. A NaN keeps its other bits too.
    fn with_sign(self, value: &Scalar, sign: &Scalar) -> Scalar {
        let sign_bit = Integer::from(self.number(value).sign_bit());
        let (magnitude, sign) = (value.map(|bits| bits & !&sign_bit), sign.map(|bits| bits & &sign_bit));
        self.passed_on(&bitwise(BinaryOp::Or, Flags::default(), &magnitude, &sign))
    }

    pub fn negate(self, a: &Scalar) -> Scalar {
        self.passed_on(&bitwise(BinaryOp::Xor, Flags::default(), a, &Scalar::exact(self.number(a).sign_bit())))
    }

    pub fn compare(self, predicate: FloatPredicate, a: &Scalar, b: &Scalar) -> Scalar {
        self.for_all_readings(&[a, b], 1, |x| Scalar::exact(holds(predicate, x[0].value().partial_cmp(&x[1].value()))))
    }

    pub fn convert(self, to: FloatType, a: &Scalar) -> Scalar {
        self.for_all_readings(&[a], to.bits(), |x| {
            let Rounded { number, is_exact } = Number::round(to, x[0].value());
            // Fast math may drop a truncation that an extension follows, or merge two.
            let may_be_dropped =
                !is_exact && (self.float_mode.may_rewrite() || self.float_mode.flags.has(Flag::Contract));
            Self { format: to, ..self }.uncertain_if(may_be_dropped, self.result(number))
        })
    }

    pub fn of_integer(self, is_signed: bool, width: u32, a: &Scalar) -> Scalar {
        let convert = || self.result(Number::from_integer(self.format, &a.bits.read_as(is_signed, width)).number);
        Scalar::computed(&[a], self.format.bits(), convert)
            .poison_if(self.float_mode.flags.has(Flag::NNeg) && a.bits.bit(width - 1))
    }

    /// Rounds with `round`, and gives poison where the integer does not fit.
    pub fn to_integer(self, is_signed: bool, width: u32, round: fn(f64) -> f64, a: &Scalar) -> Scalar {
        self.for_all_readings(&[a], width, |x| {
            let fitting = Number::truncate(round(x[0].value())).filter(|integer| integer.fits(is_signed, width));
            fitting.map_or(Scalar::POISON, |integer| Scalar::exact(integer.unsigned(width)))
        })
    }

    /// Evaluates an intrinsic on floats, or returns `None` if `name` is not one. The name has neither `llvm.` nor
    /// types, and the result has `width` bits.
    pub fn intrinsic(self, name: &str, width: u32, operands: &[&Scalar]) -> Option<Scalar> {
        let (a, second) = (*operands.first()?, operands.get(1).copied());
        let round = |value: f64| Number::round(self.format, value).number;
        let whole = |f: fn(f64) -> f64| self.fixed(&[a], |x| round(f(x[0].value())));
        Some(match (name, operands.len()) {
            ("fabs", _) => self.with_sign(a, &Scalar::exact(0)),
            ("copysign", _) => self.with_sign(a, &self.passed_on(second?)),
            ("floor", _) => whole(libm::floor),
            ("ceil", _) => whole(libm::ceil),
            ("trunc", _) => whole(libm::trunc),
            ("round", _) => whole(libm::round),
            ("rint" | "nearbyint" | "roundeven", _) => whole(libm::rint),
            ("canonicalize", _) => whole(|value| value),
            ("arithmetic.fence", _) => a.clone(),
            ("lround" | "llround", _) => self.to_integer(true, width, libm::round, a),
            ("lrint" | "llrint", _) => self.to_integer(true, width, libm::rint, a),
            ("sqrt", _) => self.arithmetic(&[a], false, |x| x[0].square_root()),
            ("fma", 3) => self.arithmetic(operands, false, |x| x[0].fused(x[1], x[2])),
            ("fmuladd", 3) => {
                let unfused = self.binary(BinaryOp::FAdd, &self.binary(BinaryOp::FMul, a, second?), operands[2]);
                self.intrinsic("fma", width, operands)?.or_else(&unfused)
            }
            ("minnum" | "maxnum" | "minimum" | "maximum" | "minimumnum" | "maximumnum", 2) => {
                self.for_all_readings(operands, width, |x| self.extremum(name, x[0], x[1]))
            }
            ("fptosi.sat" | "fptoui.sat", _) => self.for_all_readings(&[a], width, |x| {
                let beyond = Integer::from(x[0].value().signum() as i64) << width;
                let integer = Number::truncate(x[0].value()).unwrap_or(beyond);
                Scalar::exact(integer.saturated(name == "fptosi.sat", width).unsigned(width))
            }),
            ("is.fpclass", _) => {
                let mask = second?.bits.word() as u32;
                self.for_all_readings(&[a], 1, |x| Scalar::exact(x[0].class() & mask != 0))
            }
            _ => {
                let f = transcendental(name)?;
                let result = self.fixed(operands, |x| round(f(x[0].value(), x[x.len() - 1].value())));
                // No 16-bit approximation is so rough that it may lose a subnormal power of two.
                let is_power = name == "exp2" && self.number(a).value().fract() == 0.0 && self.format.bits() == 16;
                let is_exact = is_power && self.number(&result).is_subnormal() && !self.float_mode.may_rewrite();
                self.uncertain_if(!is_exact, result)
            }
        })
    }

    /// Evaluates `llvm.powi` if `is_power`, and otherwise `llvm.ldexp`. The exponent has `width` bits.
    pub fn scale(self, is_power: bool, a: &Scalar, exponent: &Scalar, width: u32) -> Scalar {
        let n = exponent.bits.signed(width).saturated(true, 32).word() as i32;
        let f = if is_power { f64::powi } else { libm::scalbn };
        let result = self.fixed(&[a], |x| Number::round(self.format, f(x[0].value(), n)).number);
        Scalar::computed(&[exponent], self.format.bits(), || self.uncertain_if(is_power, result))
    }

    /// The fraction and the exponent of `llvm.frexp`.
    pub fn split(self, width: u32, a: &Scalar) -> [Scalar; 2] {
        let exponent = |x: &[Number]| match x[0].value() {
            value if value.is_finite() => Scalar::exact(Integer::from(libm::frexp(value).1).unsigned(width)),
            _ => Scalar::undef(width),
        };
        let fraction = self.fixed(&[a], |x| Number::round(self.format, libm::frexp(x[0].value()).0).number);
        [fraction, self.for_all_readings(&[a], width, exponent)]
    }

    /// The two results of `llvm.sincos` or `llvm.modf`.
    pub fn pair(self, name: &str, a: &Scalar) -> [Scalar; 2] {
        let parts: [fn(f64) -> f64; 2] =
            if name == "sincos" { [libm::sin, libm::cos] } else { [|x| libm::modf(x).0, libm::trunc] };
        let exact = parts.map(|part| self.fixed(&[a], |x| Number::round(self.format, part(x[0].value())).number));
        exact.map(|value| self.uncertain_if(name == "sincos", value))
    }

    fn extremum(self, name: &str, a: Number, b: Number) -> Scalar {
        let keeps_nan = !name.ends_with("num");
        if a.is_nan() || b.is_nan() {
            return self.result(if a.is_nan() == keeps_nan { a } else { b });
        }
        let is_first = a.value().total_cmp(&b.value()).is_lt() == name.starts_with("min");
        let (chosen, other) = if is_first { (a, b) } else { (b, a) };
        let is_either = a.is_zero() && b.is_zero() && matches!(name, "minnum" | "maxnum");
        if is_either { self.result(chosen).or_else(&self.result(other)) } else { self.result(chosen) }
    }
}

/// Whether the predicate holds for operands in this order, which is `None` if one is a NaN.
pub fn holds(predicate: FloatPredicate, order: Option<Ordering>) -> bool {
    use FloatPredicate::*;
    match order {
        None => matches!(predicate, Uno | Ueq | Ugt | Uge | Ult | Ule | Une | True),
        Some(Less) => matches!(predicate, Olt | Ole | One | Ord | Ult | Ule | Une | True),
        Some(Equal) => matches!(predicate, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule | True),
        Some(Greater) => matches!(predicate, Ogt | Oge | One | Ord | Ugt | Uge | Une | True),
    }
}

/// Whether the number is so small an integer that sums and products are exact in any grouping, so that even fast math
/// must get them right.
pub fn is_small_integer(number: Number) -> bool {
    let limit = if number.format.bits() > 16 { 1024.0 } else { 8.0 };
    number.value().fract() == 0.0 && number.value().abs() <= limit
}

/// The functions whose accuracy the LangRef leaves open. Those of one operand ignore the second.
fn transcendental(name: &str) -> Option<fn(f64, f64) -> f64> {
    macro_rules! unary {
        ($($function:ident)*) => {
            match name {
                $(stringify!($function) => |x, _| libm::$function(x),)*
                "pow" => libm::pow,
                "atan2" => libm::atan2,
                _ => return None,
            }
        };
    }
    Some(unary!(sin cos tan asin acos atan sinh cosh tanh exp exp2 exp10 log log2 log10))
}
