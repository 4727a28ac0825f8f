//! Spells out scalar intrinsics in shifts, logic, comparisons and selects, as the LangRef defines them.

use super::scalars;
use super::widen::register_bits;
use crate::llvm::{Builder, LoadedModule, Opcode, Predicate, Type, Value};
use crate::spec::IrType;

pub fn expand<'c>(module: &LoadedModule<'c>, function: Value<'c>) {
    for instruction in function.instructions() {
        let is_negation = instruction.opcode() == Some(Opcode::FNEG);
        let Some(name) = instruction.called_intrinsic().or(is_negation.then(|| "fneg".to_owned())) else { continue };
        let (inputs, builder) = (instruction.inputs(), Builder::before(instruction));
        let Some(&first) = inputs.first() else { continue };
        let expanded = match (first.ty().integer_bits(), first.ty().to_ir_type()) {
            (Some(bits), _) => {
                Integers { module, builder, ty: first.ty(), bits }.expand(&name, &inputs, instruction.ty())
            }
            (_, Some(float @ (IrType::Half | IrType::BFloat | IrType::Float | IrType::Double))) => {
                expand_float(&builder, &name, &inputs, &float, instruction.ty())
            }
            _ => None,
        };
        expanded.into_iter().for_each(|value| instruction.replace_with(value));
    }
}

/// The least and the greatest value of an integer type.
fn limits<'c>(builder: &Builder<'c>, ty: Type<'c>, is_signed: bool) -> (Value<'c>, Value<'c>) {
    let top = ty.integer_bits().unwrap_or(1) - 1;
    let least = builder.with_constant(Opcode::SHL, ty.constant(is_signed), top);
    (least, builder.with_constant(Opcode::XOR, least, -1))
}

/// Operations on one integer type.
struct Integers<'a, 'c> {
    module: &'a LoadedModule<'c>,
    builder: Builder<'c>,
    ty: Type<'c>,
    bits: u32,
}

impl<'c> Integers<'_, 'c> {
    fn expand(&self, name: &str, inputs: &[Value<'c>], result: Type<'c>) -> Option<Value<'c>> {
        let (builder, x, is_signed) = (&self.builder, inputs[0], name.starts_with('s'));
        let (less, greater) =
            if is_signed { (Predicate::SLT, Predicate::SGT) } else { (Predicate::ULT, Predicate::UGT) };
        Some(match name {
            "abs" => builder.select(self.is_negative(x), builder.binary(Opcode::SUB, self.ty.constant(0), x), x),
            "smin" | "umin" => builder.select(builder.compare(less, x, inputs[1]), x, inputs[1]),
            "smax" | "umax" => builder.select(builder.compare(greater, x, inputs[1]), x, inputs[1]),
            "scmp" | "ucmp" => {
                let or_equal = builder.cast(Opcode::ZEXT, builder.compare(greater, x, inputs[1]), result);
                builder.select(builder.compare(less, x, inputs[1]), result.constant(-1), or_equal)
            }
            "fshl" | "fshr" => self.funnel_shift(name == "fshl", x, inputs[1], inputs[2])?,
            "bswap" => {
                let byte = |low: u32| {
                    let byte = builder.with_constant(Opcode::AND, builder.with_constant(Opcode::LSHR, x, low), 0xff);
                    builder.with_constant(Opcode::SHL, byte, self.bits - 8 - low)
                };
                (0..self.bits).step_by(8).map(byte).reduce(|high, low| builder.binary(Opcode::OR, high, low))?
            }
            "ctpop" | "ctlz" | "cttz" | "bitreverse" => self.in_register(name, x)?,
            _ => match name.strip_prefix(['s', 'u'])?.split_once('.')? {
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

    fn funnel_shift(&self, is_left: bool, high: Value<'c>, low: Value<'c>, amount: Value<'c>) -> Option<Value<'c>> {
        let builder = &self.builder;
        let amount = match self.bits {
            bits if bits.is_power_of_two() => builder.with_constant(Opcode::AND, amount, bits - 1),
            bits @ ..64 => builder.with_constant(Opcode::UREM, amount, bits),
            // A wider remainder would be a library call.
            _ => return None,
        };
        let rest = builder.binary(Opcode::SUB, self.ty.constant(self.bits), amount);
        let (up, down, unshifted) = if is_left { (amount, rest, high) } else { (rest, amount, low) };
        let (high, low) = (builder.binary(Opcode::SHL, high, up), builder.binary(Opcode::LSHR, low, down));
        let is_zero = builder.compare(Predicate::EQ, amount, self.ty.constant(0));
        Some(builder.select(is_zero, unshifted, builder.binary(Opcode::OR, high, low)))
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

    /// The wrapped result, and whether it overflowed.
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
            "mul" if self.bits <= 64 => {
                let wide = self.ty.integer((2 * self.bits).next_power_of_two().max(32));
                let extend = |value| builder.cast(if is_signed { Opcode::SEXT } else { Opcode::ZEXT }, value, wide);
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

fn expand_float<'c>(
    builder: &Builder<'c>,
    name: &str,
    inputs: &[Value<'c>],
    float: &IrType,
    result: Type<'c>,
) -> Option<Value<'c>> {
    let integer = result.integer(float.bits()?);
    let (sign, magnitude) = limits(builder, integer, true);
    let bits = |opcode, input: usize, mask| {
        builder.binary(opcode, builder.cast(Opcode::BIT_CAST, inputs[input], integer), mask)
    };
    let changed = match name {
        "fneg" => bits(Opcode::XOR, 0, sign),
        "fabs" => bits(Opcode::AND, 0, magnitude),
        "copysign" => builder.binary(Opcode::OR, bits(Opcode::AND, 0, magnitude), bits(Opcode::AND, 1, sign)),
        "fptosi.sat" | "fptoui.sat" => {
            // `half` cannot hold the limits.
            let single = match float {
                IrType::Half | IrType::BFloat => builder.cast(Opcode::FP_EXT, inputs[0], result.float()),
                _ => inputs[0],
            };
            return saturating_conversion(builder, single, result, name == "fptosi.sat");
        }
        _ => return None,
    };
    Some(builder.cast(Opcode::BIT_CAST, changed, result))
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
