//! Expansions of the intrinsics on floating-point numbers that can be done on their bits.

use super::integers::limits;
use super::scalars;
use crate::languages::IrType;
use crate::rewriting::llvm::{Builder, LoadedModule, Opcode, Predicate, Type, Value};

/// Operations on one floating-point type.
pub struct Floats<'a, 'c> {
    module: &'a LoadedModule<'c>,
    builder: Builder<'c>,
    ty: Type<'c>,
    bits: u32,
    fraction_bits: u32,
}

impl<'a, 'c> Floats<'a, 'c> {
    pub fn new(module: &'a LoadedModule<'c>, builder: Builder<'c>, ty: Type<'c>) -> Option<Self> {
        let (bits, fraction_bits) = match ty.to_ir_type()? {
            IrType::HALF => (16, 10),
            IrType::BFLOAT => (16, 7),
            IrType::FLOAT => (32, 23),
            IrType::DOUBLE => (64, 52),
            _ => return None,
        };
        Some(Self { module, builder, ty, bits, fraction_bits })
    }

    pub fn expand(&self, name: &str, inputs: &[Value<'c>], result: Type<'c>) -> Option<Value<'c>> {
        let (builder, x) = (&self.builder, inputs[0]);
        Some(match name {
            "fneg" => self.number(builder.with_constant(Opcode::XOR, self.bits_of(x), self.sign_bit())),
            "fabs" => self.number(self.magnitude(x)),
            "copysign" => self.with_sign(self.magnitude(x), inputs[1]),
            "arithmetic.fence" => builder.freeze(x),
            "canonicalize" => {
                let is_nan = self.compare(Predicate::UGT, self.magnitude(x), self.infinity());
                let quiet = builder.with_constant(Opcode::OR, self.bits_of(x), self.least_normal() / 2);
                self.number(builder.select(is_nan, quiet, self.bits_of(x)))
            }
            "is.fpclass" => self.is_in_classes(x, inputs[1].constant_integer()?),
            "frexp" => scalars::join(builder, result, &mut self.split(x, result.fields()?[1]).into_iter()),
            "fptosi.sat" | "fptoui.sat" => {
                // `half` cannot hold the integer's limits, so the comparisons are made in `float`.
                let single = || builder.cast(Opcode::FP_EXT, x, result.float());
                saturating_conversion(
                    builder,
                    if self.bits == 16 { single() } else { x },
                    result,
                    name == "fptosi.sat",
                )?
            }
            _ => return None,
        })
    }

    fn sign_bit(&self) -> i128 {
        1 << (self.bits - 1)
    }

    fn least_normal(&self) -> i128 {
        1 << self.fraction_bits
    }

    fn infinity(&self) -> i128 {
        self.sign_bit() - self.least_normal()
    }

    /// Returns a float's bits, zero-extended to 32 or 64.
    fn bits_of(&self, x: Value<'c>) -> Value<'c> {
        self.builder.resize(self.builder.cast(Opcode::BIT_CAST, x, self.ty.integer(self.bits)), self.bits.max(32))
    }

    fn number(&self, bits: Value<'c>) -> Value<'c> {
        self.builder.cast(Opcode::BIT_CAST, self.builder.resize(bits, self.bits), self.ty)
    }

    fn magnitude(&self, x: Value<'c>) -> Value<'c> {
        self.builder.with_constant(Opcode::AND, self.bits_of(x), self.sign_bit() - 1)
    }

    fn with_sign(&self, magnitude: Value<'c>, of: Value<'c>) -> Value<'c> {
        let sign = self.builder.with_constant(Opcode::AND, self.bits_of(of), self.sign_bit());
        self.number(self.builder.binary(Opcode::OR, magnitude, sign))
    }

    fn compare(&self, predicate: Predicate, bits: Value<'c>, constant: i128) -> Value<'c> {
        self.builder.compare(predicate, bits, bits.ty().constant(constant))
    }

    fn is_within(&self, bits: Value<'c>, start: i128, end: i128) -> Value<'c> {
        self.compare(Predicate::ULT, self.builder.with_constant(Opcode::SUB, bits, start), end - start)
    }

    /// The bits of `mask` stand for signalling and quiet NaNs, and then for each class from -infinity to +infinity.
    fn is_in_classes(&self, x: Value<'c>, mask: i64) -> Value<'c> {
        let (sign, infinity, quiet) = (self.sign_bit(), self.infinity(), self.infinity() + self.least_normal() / 2);
        let positive = [(0, 1), (1, self.least_normal()), (self.least_normal(), infinity), (infinity, infinity + 1)];
        let negative = positive.map(|(start, end)| (sign + start, sign + end)).into_iter().rev();
        let (magnitude, bits) = (self.magnitude(x), self.bits_of(x));
        let nans = [(infinity + 1, quiet), (quiet, sign)].map(|range| (magnitude, range));
        let classes = nans.into_iter().chain(negative.chain(positive).map(|range| (bits, range)));
        let chosen = classes.enumerate().filter(|(bit, _)| mask >> bit & 1 == 1);
        let tests = chosen.map(|(_, (bits, (start, end)))| self.is_within(bits, start, end));
        tests.reduce(|any, test| self.builder.binary(Opcode::OR, any, test)).unwrap_or(self.ty.integer(1).constant(0))
    }

    /// Implements `frexp`: returns a fraction from a half up to one, and the power of two that scales it.
    fn split(&self, x: Value<'c>, exponent_type: Type<'c>) -> [Value<'c>; 2] {
        let (builder, magnitude, register) = (&self.builder, self.magnitude(x), self.bits.max(32));
        let (word, half_exponent) = (magnitude.ty(), (self.infinity() >> self.fraction_bits) / 2 - 1);
        let arguments = [magnitude, word.integer(1).constant(0)];
        let zeros = self.module.call_intrinsic(builder, &format!("llvm.ctlz.i{register}"), word, &arguments);
        let is_subnormal = self.compare(Predicate::ULT, magnitude, self.least_normal());
        let excess = builder.with_constant(Opcode::SUB, zeros, register - 1 - self.fraction_bits);
        let shift = builder.select(is_subnormal, excess, word.constant(0));
        let normal = builder.binary(Opcode::SHL, magnitude, shift);

        let biased =
            builder.binary(Opcode::SUB, builder.with_constant(Opcode::LSHR, normal, self.fraction_bits), shift);
        let exponent = builder.with_constant(Opcode::SUB, biased, half_exponent);
        let significand = builder.with_constant(Opcode::AND, normal, self.least_normal() - 1);
        let fraction = builder.with_constant(Opcode::OR, significand, half_exponent << self.fraction_bits);
        let is_scaled = self.is_within(magnitude, 1, self.infinity());
        let resize = if exponent_type.integer_bits() > Some(register) { Opcode::SEXT } else { Opcode::TRUNC };
        [
            self.with_sign(builder.select(is_scaled, fraction, magnitude), x),
            builder.cast(resize, builder.select(is_scaled, exponent, word.constant(0)), exponent_type),
        ]
    }
}

fn saturating_conversion<'c>(builder: &Builder<'c>, x: Value<'c>, ty: Type<'c>, is_signed: bool) -> Option<Value<'c>> {
    let bits = ty.integer_bits().filter(|bits| *bits <= 64)?;
    let beyond = 2_f64.powi(bits as i32 - i32::from(is_signed));
    let (opcode, lowest) = if is_signed { (Opcode::FP_TO_SI, -beyond) } else { (Opcode::FP_TO_UI, 0.0) };
    let (least, greatest) = limits(builder, ty, is_signed);
    let exceptions = [
        (Predicate::ORDERED_GE, x.ty().float_constant(beyond), greatest),
        (Predicate::ORDERED_LE, x.ty().float_constant(lowest), least),
        (Predicate::UNORDERED, x, ty.constant(0)),
    ];
    let except =
        |others, (predicate, bound, value)| builder.select(builder.compare(predicate, x, bound), value, others);
    Some(exceptions.into_iter().fold(builder.cast(opcode, x, ty), except))
}
