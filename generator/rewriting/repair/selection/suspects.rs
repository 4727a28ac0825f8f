//! Picks the instructions for which `conform` finds instruction selection at fault. Other arithmetic is left to
//! validation, and needs no probe.

use crate::rewriting::llvm::{Opcode, Type, Value};

pub fn is_suspect(instruction: Value) -> bool {
    let Some(opcode) = instruction.opcode().filter(|opcode| can_be_probed(instruction, *opcode)) else { return false };
    let inputs = instruction.inputs();
    let types = || inputs.iter().map(|input| input.ty()).chain([instruction.ty()]);
    let is_on_bit = inputs.first().is_some_and(|first| first.ty().integer_bits() == Some(1));
    let is_suspect = types().any(is_unusual)
        || (is_on_bit && treats_i1_as_number(opcode))
        || (opcode == Opcode::CALL && types().any(|ty| ty.integer_bits() > Some(64)))
        || instruction.called_intrinsic().is_some_and(|name| name.ends_with(".sat") || name.contains(".fix"))
        || is_fault_prone_pair(instruction);
    is_suspect && holds_only_numbers(instruction, opcode)
}

fn can_be_probed(instruction: Value, opcode: Opcode) -> bool {
    match opcode {
        Opcode::LOAD | Opcode::STORE => !instruction.is_atomic() && !instruction.is_volatile(),
        Opcode::CALL => instruction.called_intrinsic().is_some_and(|name| !name.starts_with("nvvm.")),
        Opcode::BIT_CAST | Opcode::EXTRACT_ELEMENT | Opcode::INSERT_ELEMENT | Opcode::SHUFFLE_VECTOR => true,
        Opcode::EXTRACT_VALUE => instruction.operands()[0].called_intrinsic().is_some(),
        _ => opcode.is_lane_wise(),
    }
}

/// Whether all of an instruction's inputs and its result are numbers, not counting the address of a load or a store.
fn holds_only_numbers(instruction: Value, opcode: Opcode) -> bool {
    fn is_numeric(ty: Type) -> bool {
        let lane = ty.lanes().and(ty.element()).unwrap_or(ty);
        ty.fields().map_or(lane.is_number(), |fields| fields.into_iter().all(is_numeric))
    }
    let mut values = instruction.inputs();
    values.truncate(values.len() - usize::from(matches!(opcode, Opcode::LOAD | Opcode::STORE)));
    values.extend((opcode != Opcode::STORE).then_some(instruction));
    values.into_iter().all(|value| is_numeric(value.ty()) && !value.depends_on_address())
}

/// Whether a type has narrow lanes, which share a register, or an odd width, which fills none.
fn is_unusual(ty: Type) -> bool {
    let is_odd = |ty: Type| ty.integer_bits().is_some_and(|bits| ![1, 8, 16, 32, 64, 128].contains(&bits));
    match ty.lanes().and(ty.element()) {
        Some(lane) => !matches!(lane.mangled().as_deref(), Some("i32" | "i64" | "f32" | "f64")),
        None => is_odd(ty) || ty.fields().into_iter().flatten().any(is_unusual),
    }
}

/// Whether an instruction on `i1` treats it as a number, and not as a truth value.
fn treats_i1_as_number(opcode: Opcode) -> bool {
    let is_logic = matches!(opcode, Opcode::AND | Opcode::OR | Opcode::XOR);
    (opcode.is_binary() && !is_logic) || matches!(opcode, Opcode::ICMP | Opcode::CALL)
}

/// Whether an instruction is the operand or the user in a pair that a back end or ptxas is prone to fold wrongly.
fn is_fault_prone_pair(instruction: Value) -> bool {
    let is_prone = |operand: Value, user: Value| {
        widens_product(operand, user) || masks_sign(operand, user) || negates_short(operand)
    };
    let is_integer = instruction.ty().element().unwrap_or(instruction.ty()).integer_bits().is_some();
    instruction.inputs().into_iter().any(|operand| is_prone(operand, instruction))
        || (is_integer && instruction.users().into_iter().any(|user| is_prone(instruction, user)))
}

/// Whether the pair is an extension and a shift or a multiplication by a constant that reaches the narrow type's sign
/// bit.
fn widens_product(operand: Value, user: Value) -> bool {
    let is_extension = |value: Value| matches!(value.opcode(), Some(Opcode::SEXT | Opcode::ZEXT));
    let (extension, product) = if is_extension(user) { (user, operand) } else { (operand, user) };
    if !is_extension(extension) || !matches!(product.opcode(), Some(Opcode::SHL | Opcode::MUL)) {
        return false;
    }
    let (narrow, factor) = (extension.operands()[0].ty(), product.operands()[1]);
    let (Some(bits), Some(factor)) = (narrow.integer_bits(), factor.constant_integer()) else {
        return narrow.lanes().is_some() && factor.is_constant();
    };
    let highest =
        if product.opcode() == Some(Opcode::SHL) { factor } else { factor.unsigned_abs().max(1).ilog2().into() };
    // The widening multiplication that the pair folds into takes 16 or 32 bits.
    bits > 1 && (highest == 15 || highest == 31 || highest + 1 == i64::from(bits))
}

/// Whether `user` is a mask that keeps some of the sign bits that an arithmetic shift brought in.
fn masks_sign(shift: Value, user: Value) -> bool {
    let constant =
        |value: Value, opcode| (value.opcode() == Some(opcode)).then(|| value.operands()[1].constant_integer())?;
    let Some((amount, mask)) = constant(shift, Opcode::ASHR).zip(constant(user, Opcode::AND)) else { return false };
    let highest = i64::from(mask.checked_ilog2().unwrap_or(0));
    shift.ty().integer_bits().is_some_and(|bits| highest.saturating_add(amount) >= bits.into())
}

/// Whether the value is a 16-bit negation, which ptxas does not wrap for -32768.
fn negates_short(value: Value) -> bool {
    value.opcode() == Some(Opcode::SUB) && value.ty().integer_bits() == Some(16) && value.operands()[0].is_zero()
}
