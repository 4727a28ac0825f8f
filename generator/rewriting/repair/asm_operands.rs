//! Refuses an operand of inline PTX that is wider than its constraint's register, which LLVM would silently truncate.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use crate::base::finding::Outcome;
use crate::languages::Space;
use crate::rewriting::llvm::{Layout, Opcode, Type, Value};

pub const REPAIR: Repair = Repair {
    code: "narrow-asm-register",
    summary: "An operand of inline PTX is wider than the register that its constraint names",
    stages: &[Stage::Late],
    run,
};

/// The number of operations through which an operand's upper bits are traced.
const TRACE_DEPTH: usize = 6;

fn register_bits(constraint: &str) -> Option<u32> {
    match constraint.trim_start_matches(['=', '+', '&']) {
        "c" | "h" => Some(16),
        "r" | "f" => Some(32),
        "l" | "d" => Some(64),
        _ => None,
    }
}

/// Whether a pointer fits 32 bits. Addresses in all but the generic and the global space are offsets into a window of
/// less than 4 GiB.
fn is_short_pointer(ty: Type) -> bool {
    ty.address_space().is_some_and(|space| space > Space::Global.number())
}

/// Whether truncating a value to `bits` is known to lose nothing.
fn fits(layout: &Layout, value: Value, bits: u32, depth: usize) -> bool {
    if layout.bits(value.ty()) <= bits || value.is_undefined() || value.is_zero() {
        return true;
    }
    if is_short_pointer(value.ty()) {
        return bits >= 32;
    }
    if let Some(constant) = value.constant_integer() {
        return (-1 << (bits - 1)..1 << bits).contains(&i128::from(constant));
    }
    let operands = value.operands();
    let operand_fits = |operand: &Value| depth > 0 && fits(layout, *operand, bits, depth - 1);
    match value.opcode() {
        Some(Opcode::ZEXT | Opcode::SEXT | Opcode::PTR_TO_INT | Opcode::INT_TO_PTR | Opcode::FREEZE | Opcode::LSHR) => {
            operand_fits(&operands[0])
        }
        Some(Opcode::AND) => {
            operands.iter().any(|it| operand_fits(it) && it.constant_integer().is_none_or(|mask| mask >= 0))
        }
        Some(Opcode::ADD | Opcode::SUB) if bits >= 32 => is_short_address(value, depth),
        Some(Opcode::OR | Opcode::XOR | Opcode::SELECT | Opcode::PHI) => {
            (bits >= 32 && is_short_address(value, depth)) || operands.iter().all(operand_fits)
        }
        _ => false,
    }
}

/// Whether an integer is computed from a short pointer's address by adding or swizzling an offset.
fn is_short_address(value: Value, depth: usize) -> bool {
    match value.opcode() {
        Some(Opcode::PTR_TO_INT) => is_short_pointer(value.operands()[0].ty()),
        Some(Opcode::ADD | Opcode::SUB | Opcode::OR | Opcode::XOR | Opcode::PHI | Opcode::SELECT) => {
            depth > 0 && value.operands().into_iter().any(|operand| is_short_address(operand, depth - 1))
        }
        _ => false,
    }
}

/// Returns the number, type and constraint of the first operand that a call of inline PTX would truncate.
fn cut_operand<'c>(layout: &Layout, call: Value<'c>) -> Option<(usize, Type<'c>, String)> {
    let callee = call.callee().filter(|callee| callee.is_inline_assembly())?;
    let constraints = String::from_utf8_lossy(&callee.inline_assembly()?.constraints).into_owned();
    let constraints = Vec::from_iter(constraints.split(',').filter(|constraint| !constraint.starts_with('~')));
    let (mut results, mut arguments) =
        (call.ty().fields().unwrap_or(vec![call.ty()]).into_iter(), call.arguments().into_iter());
    for (index, constraint) in constraints.iter().enumerate() {
        // An input may name the output whose register it shares.
        let register = constraint.parse().map_or(Some(constraint), |shared: usize| constraints.get(shared))?;
        let is_result = constraint.starts_with('=') && !constraint.contains('*');
        let argument = if is_result { None } else { Some(arguments.next()?) };
        let ty = argument.map(Value::ty).or_else(|| results.next())?;
        let Some(bits) = register_bits(register) else { continue };
        let is_whole = match argument {
            Some(argument) => fits(layout, argument, bits, TRACE_DEPTH),
            None => layout.bits(ty) <= bits || (is_short_pointer(ty) && bits >= 32),
        };
        if !is_whole {
            return Some((index, ty, (*register).to_owned()));
        }
    }
    None
}

fn run(job: &mut Job) -> Result<(), String> {
    for call in job.module.instructions() {
        if let Some((index, ty, constraint)) = cut_operand(&job.layout, call) {
            let cause =
                format!("operand {index} of inline PTX is `{ty}`, which does not fit the register of `{constraint}`");
            job.found(Outcome::Refused, call, format!("{cause}; use a wider constraint, or truncate the operand"));
        }
    }
    Ok(())
}
