//! Expansions of the intrinsics on integers.

use super::scalars;
use super::widen::register_bits;
use crate::rewriting::llvm::{Builder, LoadedModule, Opcode, Predicate, Type, Value};

/// The least and the greatest value of an integer type.
pub fn limits<'c>(builder: &Builder<'c>, ty: Type<'c>, is_signed: bool) -> (Value<'c>, Value<'c>) {
    let top = ty.integer_bits().unwrap_or(1) - 1;
    let least = builder.with_constant(Opcode::SHL, ty.constant(is_signed), top);
    (least, builder.with_constant(Opcode::XOR, least, -1))
}

/// Returns the predicates for "less than" and "greater than".
fn order(is_signed: bool) -> (Predicate, Predicate) {
    if is_signed { (Predicate::SLT, Predicate::SGT) } else { (Predicate::ULT, Predicate::UGT) }
}

/// Operations on one integer type.
pub struct Integers<'a, 'c> {
    pub module: &'a LoadedModule<'c>,
    pub builder: Builder<'c>,
    pub ty: Type<'c>,
    pub bits: u32,
}

impl<'c> Integers<'_, 'c> {
    pub fn expand(&self, name: &str, inputs: &[Value<'c>], result: Type<'c>) -> Option<Value<'c>> {
        let (builder, x, is_signed) = (&self.builder, inputs[0], name.starts_with('s'));
        let (less, greater) = order(is_signed);
        Some(match name {
            "abs" => builder.select(self.is_negative(x), builder.binary(Opcode::SUB, self.ty.constant(0), x), x),
            "smin" | "umin" => builder.select(builder.compare(less, x, inputs[1]), x, inputs[1]),
            "smax" | "umax" => builder.select(builder.compare(greater, x, inputs[1]), x, inputs[1]),
            "scmp" | "ucmp" => {
                let or_equal = builder.cast(Opcode::ZEXT, builder.compare(greater, x, inputs[1]), result);
                builder.select(builder.compare(less, x, inputs[1]), result.constant(-1), or_equal)
            }
            "fshl" | "fshr" => self.funnel_shift(name == "fshl", x, inputs[1], inputs[2]),
            "bswap" => {
                let byte = |low: u32| {
                    let byte = builder.with_constant(Opcode::AND, builder.with_constant(Opcode::LSHR, x, low), 0xff);
                    builder.with_constant(Opcode::SHL, byte, self.bits - 8 - low)
                };
                (0..self.bits).step_by(8).map(byte).reduce(|high, low| builder.binary(Opcode::OR, high, low))?
            }
            "ctpop" | "ctlz" | "cttz" | "bitreverse" => self.in_register(name, x)?,
            "clmul" => {
                let term = |bit: u32| {
                    let is_set = builder.resize(builder.with_constant(Opcode::LSHR, inputs[1], bit), 1);
                    builder.select(is_set, builder.with_constant(Opcode::SHL, x, bit), self.ty.constant(0))
                };
                (0..self.bits).map(term).reduce(|sum, term| builder.binary(Opcode::XOR, sum, term))?
            }
            _ => match name.strip_prefix(['s', 'u'])?.split_once('.')? {
                (verb, kind @ ("fix" | "fix.sat")) => self.fixed_point(verb, is_signed, kind == "fix.sat", inputs)?,
                (verb, "with.overflow") => {
                    let (value, overflows) = self.checked(verb, is_signed, x, inputs[1])?;
                    scalars::join(builder, result, &mut [value, overflows].into_iter())
                }
                (verb, "sat") => {
                    let (value, overflows) = self.checked(verb, is_signed, x, inputs[1])?;
                    let (least, greatest) = limits(builder, self.ty, is_signed);
                    let limit = match (is_signed, verb) {
                        (true, _) => builder.select(self.is_negative(x), least, greatest),
                        (false, "sub") => least,
                        (false, _) => greatest,
                    };
                    builder.select(overflows, limit, value)
                }
                _ => return None,
            },
        })
    }

    fn is_negative(&self, value: Value<'c>) -> Value<'c> {
        self.builder.compare(Predicate::SLT, value, self.ty.constant(0))
    }

    /// Returns a funnel shift's amount modulo the width.
    fn reduced_amount(&self, amount: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let reduced = match self.bits {
            bits if bits.is_power_of_two() => builder.with_constant(Opcode::AND, amount, bits - 1),
            bits @ ..64 => builder.with_constant(Opcode::UREM, amount, bits),
            // A wider remainder would be a library call, so this takes it one word at a time.
            bits => (0..bits).step_by(32).rev().fold(self.ty.integer(64).constant(0), |remainder, low| {
                let word = builder.resize(builder.resize(builder.with_constant(Opcode::LSHR, amount, low), 32), 64);
                let dividend = builder.binary(Opcode::OR, builder.with_constant(Opcode::SHL, remainder, 32), word);
                builder.with_constant(Opcode::UREM, dividend, bits)
            }),
        };
        let mut count = builder.resize(reduced, 32);
        if !count.is_constant() {
            // A back end that saw the reduction would make a rotate of the shifts again, and then drop the reduction.
            count = builder.assembly("mov.b32 $0, $1;", "=r,r", count.ty(), &[count]);
        }
        builder.resize(count, self.bits)
    }

    fn funnel_shift(&self, is_left: bool, high: Value<'c>, low: Value<'c>, amount: Value<'c>) -> Value<'c> {
        let (builder, amount) = (&self.builder, self.reduced_amount(amount));
        let rest = builder.binary(Opcode::SUB, self.ty.constant(self.bits), amount);
        let (up, down, unshifted) = if is_left { (amount, rest, high) } else { (rest, amount, low) };
        let (high, low) = (builder.binary(Opcode::SHL, high, up), builder.binary(Opcode::LSHR, low, down));
        let is_zero = builder.compare(Predicate::EQ, amount, self.ty.constant(0));
        builder.select(is_zero, unshifted, builder.binary(Opcode::OR, high, low))
    }

    /// Counts or reverses the bits of a narrow integer with the instruction for a whole register.
    fn in_register(&self, name: &str, value: Value<'c>) -> Option<Value<'c>> {
        let (builder, bits) = (&self.builder, register_bits(self.ty)?);
        let (wide, zero_is_poison) = (builder.resize(value, bits), self.ty.integer(1).constant(0));
        let call = |arguments: &[Value<'c>]| {
            self.module.call_intrinsic(builder, &format!("llvm.{name}.i{bits}"), wide.ty(), arguments)
        };
        let result = match name {
            "ctlz" => builder.with_constant(Opcode::SUB, call(&[wide, zero_is_poison]), bits - self.bits),
            "cttz" => call(&[builder.with_constant(Opcode::OR, wide, 1_i128 << self.bits), zero_is_poison]),
            "bitreverse" => builder.with_constant(Opcode::LSHR, call(&[wide]), bits - self.bits),
            _ => call(&[wide]),
        };
        Some(builder.resize(result, self.bits))
    }

    /// Extends an integer to a type that is wide enough for the product of any two.
    fn doubled(&self, value: Value<'c>, is_signed: bool) -> Value<'c> {
        let wide = self.ty.integer((2 * self.bits).next_power_of_two().max(32));
        self.builder.cast(if is_signed { Opcode::SEXT } else { Opcode::ZEXT }, value, wide)
    }

    /// Expands a fixed-point product or quotient. The LangRef leaves the direction of rounding open, and this rounds
    /// down, as LLVM's own expansions do.
    fn fixed_point(&self, verb: &str, is_signed: bool, saturates: bool, inputs: &[Value<'c>]) -> Option<Value<'c>> {
        let (builder, scale) = (&self.builder, inputs[2].constant_integer()?);
        let (x, y) = (self.doubled(inputs[0], is_signed), self.doubled(inputs[1], is_signed));
        let mut exact = match (verb, is_signed) {
            ("mul", true) => builder.with_constant(Opcode::ASHR, builder.binary(Opcode::MUL, x, y), scale),
            ("mul", false) => builder.with_constant(Opcode::LSHR, builder.binary(Opcode::MUL, x, y), scale),
            (_, false) => builder.binary(Opcode::UDIV, builder.with_constant(Opcode::SHL, x, scale), y),
            (_, true) => {
                let dividend = builder.with_constant(Opcode::SHL, x, scale);
                let quotient = builder.binary(Opcode::SDIV, dividend, y);
                let is_inexact = builder.compare(Predicate::NE, builder.binary(Opcode::MUL, quotient, y), dividend);
                let is_negative = self.is_negative(builder.binary(Opcode::XOR, inputs[0], inputs[1]));
                let was_raised = builder.binary(Opcode::AND, is_inexact, is_negative);
                builder.select(was_raised, builder.with_constant(Opcode::SUB, quotient, 1), quotient)
            }
        };
        if saturates {
            let (least, greatest) = limits(builder, self.ty, is_signed);
            let (less, greater) = order(is_signed);
            for (beyond, limit) in [(less, least), (greater, greatest)] {
                let limit = self.doubled(limit, is_signed);
                exact = builder.select(builder.compare(beyond, exact, limit), limit, exact);
            }
        }
        Some(builder.resize(exact, self.bits))
    }

    /// Returns an operation's wrapped result, and whether it overflowed.
    fn checked(&self, verb: &str, is_signed: bool, x: Value<'c>, y: Value<'c>) -> Option<(Value<'c>, Value<'c>)> {
        let builder = &self.builder;
        match verb {
            "add" | "sub" => {
                let value = builder.binary(if verb == "add" { Opcode::ADD } else { Opcode::SUB }, x, y);
                // A subtraction overflows exactly where the addition that undoes it does.
                let (sum, other) = if verb == "add" { (value, x) } else { (x, value) };
                let differs = |addend| builder.binary(Opcode::XOR, sum, addend);
                let overflows = match is_signed {
                    true => self.is_negative(builder.binary(Opcode::AND, differs(other), differs(y))),
                    false => builder.compare(Predicate::ULT, sum, y),
                };
                Some((value, overflows))
            }
            "mul" => {
                let extend = |value| self.doubled(value, is_signed);
                let exact = builder.binary(Opcode::MUL, extend(x), extend(y));
                let value = builder.resize(exact, self.bits);
                Some((value, builder.compare(Predicate::NE, extend(value), exact)))
            }
            "shl" => {
                let value = builder.binary(Opcode::SHL, x, y);
                let restored = builder.binary(if is_signed { Opcode::ASHR } else { Opcode::LSHR }, value, y);
                Some((value, builder.compare(Predicate::NE, restored, x)))
            }
            _ => None,
        }
    }
}
