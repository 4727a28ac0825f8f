//! Does arithmetic on narrow and odd integers in 32 or 64 bits, and on `half` in `float`.
//!
//! Values keep their types between operations, so all that is left of a narrow type is `zext` and `trunc`.

use crate::languages::IrType;
use crate::rewriting::llvm::{Builder, Opcode, Predicate, Type, Value};

/// Returns the register width to compute in, or `None` unless the type is an integer that needs widening.
pub fn register_bits(ty: Type) -> Option<u32> {
    let own = ty.integer_bits()?;
    [32, 64].into_iter().find(|bits| own <= *bits).filter(|bits| own != *bits)
}

pub fn widen(instructions: &[Value]) {
    for &instruction in instructions {
        let builder = Builder::before(instruction);
        if let Some(value) = integers(&builder, instruction).or_else(|| halves(&builder, instruction)) {
            instruction.replace_with(value);
        }
    }
}

/// Extends an integer to a whole register, unless it fills one already.
fn extend<'c>(builder: &Builder<'c>, value: Value<'c>, is_signed: bool) -> Value<'c> {
    let Some((own, bits)) = value.ty().integer_bits().zip(register_bits(value.ty())) else { return value };
    let wide = value.ty().integer(bits);
    match (own, is_signed) {
        (1, _) => builder.select(value, wide.constant(if is_signed { -1 } else { 1 }), wide.constant(0)),
        (_, false) => builder.resize(value, bits),
        (_, true) => {
            let raised = builder.with_constant(Opcode::SHL, builder.resize(value, bits), bits - own);
            builder.with_constant(Opcode::ASHR, raised, bits - own)
        }
    }
}

fn truncate<'c>(builder: &Builder<'c>, value: Value<'c>, bits: u32) -> Value<'c> {
    match bits {
        1 => builder.compare(Predicate::NE, builder.with_constant(Opcode::AND, value, 1), value.ty().constant(0)),
        _ => builder.resize(value, bits),
    }
}

fn integers<'c>(builder: &Builder<'c>, instruction: Value<'c>) -> Option<Value<'c>> {
    let (opcode, ty, operands) = (instruction.opcode()?, instruction.ty(), instruction.operands());
    let last = *operands.last()?;
    let is_signed = matches!(opcode, Opcode::SDIV | Opcode::SREM | Opcode::ASHR | Opcode::SEXT | Opcode::SI_TO_FP)
        || instruction.predicate().is_some_and(Predicate::is_signed);
    let extended = |value: &Value<'c>| extend(builder, *value, is_signed);
    let narrowed = |value: Value<'c>| Some(truncate(builder, value, ty.integer_bits()?));
    match opcode {
        Opcode::TRUNC if ty.integer_bits() == Some(1) => narrowed(extended(&last)),
        Opcode::FP_TO_SI | Opcode::FP_TO_UI => narrowed(builder.cast(opcode, last, ty.integer(register_bits(ty)?))),
        // The high words would be shifts of the sign, which back ends merge wrongly with a mask.
        Opcode::SEXT if ty.integer_bits() > Some(64) => {
            let sign = extended(&last);
            let is_negative = builder.compare(Predicate::SLT, sign, sign.ty().constant(0));
            let ones = builder.with_constant(Opcode::SHL, ty.constant(-1), last.ty().integer_bits()?);
            let high = builder.select(is_negative, ones, ty.constant(0));
            Some(builder.binary(Opcode::OR, builder.resize(last, ty.integer_bits()?), high))
        }
        _ if register_bits(last.ty()).is_none() => None,
        Opcode::ZEXT | Opcode::SEXT => {
            let wide = extended(&last);
            let is_wider = wide.ty().integer_bits() < ty.integer_bits();
            Some(builder.cast(if is_wider { opcode } else { Opcode::TRUNC }, wide, ty))
        }
        Opcode::SI_TO_FP | Opcode::UI_TO_FP if last.ty().integer_bits() == Some(1) => {
            Some(builder.select(last, ty.float_constant(if is_signed { -1.0 } else { 1.0 }), ty.float_constant(0.0)))
        }
        // Back ends that convert 16 bits to `bfloat` need not convert 32.
        Opcode::SI_TO_FP | Opcode::UI_TO_FP if ty.to_ir_type() != Some(IrType::BFLOAT) => {
            Some(builder.cast(opcode, extended(&last), ty))
        }
        Opcode::ICMP => Some(builder.repeat(instruction, &[extended(&operands[0]), extended(&last)], ty)),
        Opcode::SELECT => narrowed(builder.select(operands[0], extended(&operands[1]), extended(&last))),
        _ if opcode.is_binary() => narrowed(builder.binary(opcode, extended(&operands[0]), extended(&last))),
        _ => None,
    }
}

/// Does `half` arithmetic in `float`, which has over twice the precision, so rounding twice gives the same result as
/// rounding once.
fn halves<'c>(builder: &Builder<'c>, instruction: Value<'c>) -> Option<Value<'c>> {
    let (opcode, ty, operands) = (instruction.opcode()?, instruction.ty(), instruction.operands());
    let is_arithmetic = matches!(opcode, Opcode::FADD | Opcode::FSUB | Opcode::FMUL | Opcode::FDIV | Opcode::FCMP);
    (is_arithmetic && operands[0].ty().to_ir_type() == Some(IrType::HALF)).then(|| {
        let singles = Vec::from_iter(operands.iter().map(|operand| builder.cast(Opcode::FP_EXT, *operand, ty.float())));
        builder.cast(Opcode::FP_TRUNC, builder.repeat(instruction, &singles, ty), ty)
    })
}
