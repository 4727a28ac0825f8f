//! Tells whether a program can see the bits of a NaN, or only computes with it.

use crate::rewriting::llvm::{Opcode, Value};
use indexmap::IndexSet;

/// The PTX instructions whose result depends on whether a floating-point operand is a NaN, and not on which one.
const ARITHMETIC_MNEMONICS: &str =
    "add sub mul fma mad div rcp sqrt rsqrt sin cos lg2 ex2 tanh min max neg abs cvt set setp mma wmma";

/// Parts of the names of intrinsics that have no effects, and yet move or test an operand's bits.
const BIT_INTRINSICS: [&str; 8] = ["is.fpclass", "fence", "copy", "move", "bitcast", "d2i.hi", "d2i.lo", "vector."];

/// The number of `select`s and `phi`s through which [`accepts_any_nan`] looks back.
const MERGE_DEPTH: usize = 4;

fn is_sign_operation(value: Value) -> bool {
    value.opcode() == Some(Opcode::FNEG) || matches!(value.called_intrinsic().as_deref(), Some("fabs" | "copysign"))
}

fn is_merge(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::SELECT | Opcode::PHI))
}

/// Whether an instruction only rearranges or renames the bits of its operands.
fn is_move(value: Value) -> bool {
    let moves = [
        Opcode::BIT_CAST,
        Opcode::FREEZE,
        Opcode::EXTRACT_ELEMENT,
        Opcode::INSERT_ELEMENT,
        Opcode::SHUFFLE_VECTOR,
        Opcode::EXTRACT_VALUE,
        Opcode::INSERT_VALUE,
    ];
    is_merge(value) || value.opcode().is_some_and(|opcode| moves.contains(&opcode))
}

/// Whether an instruction treats all NaNs alike, and gives an arbitrary one if it gives a NaN.
pub fn is_arithmetic(value: Value) -> bool {
    if is_sign_operation(value) {
        return false;
    }
    let Some(callee) = value.callee() else { return value.opcode().is_some_and(Opcode::is_floating_point) };
    if let Some(assembly) = callee.inline_assembly() {
        return is_arithmetic_ptx(&String::from_utf8_lossy(&assembly.code));
    }
    let name = callee.name();
    let takes_pointer = value.arguments().iter().any(|argument| argument.ty().scalar().address_space().is_some());
    let moves_bits = BIT_INTRINSICS.iter().any(|part| name.contains(part)) && !name.contains(".reduce.");
    let is_collective = callee.has_attribute("convergent") && !name.contains("mma");
    let is_surface_store = name.starts_with("llvm.nvvm.sust");
    callee.is_intrinsic() && !takes_pointer && !moves_bits && !is_collective && !is_surface_store
}

fn is_arithmetic_ptx(code: &str) -> bool {
    let statements =
        code.split(';').map(|statement| statement.trim_matches(|c: char| c.is_whitespace() || "{}".contains(c)));
    let opcodes = Vec::from_iter(statements.filter_map(|it| it.split_whitespace().next()).filter(|it| *it != ".reg"));
    let computes = |opcode: &&str| {
        let parts = Vec::from_iter(opcode.split('.'));
        let has_float_source = parts.last().is_some_and(|ty| ty.starts_with('f') || ty.starts_with("bf"));
        ARITHMETIC_MNEMONICS.split(' ').any(|mnemonic| mnemonic == parts[0])
            && has_float_source
            && !parts.contains(&"store")
    };
    !opcodes.is_empty() && opcodes.iter().all(computes)
}

/// Whether a program can see the bits of the operand at `index` of `user`, directly or through the values that `user`
/// passes them to.
fn observes(user: Value, index: usize) -> bool {
    let (mut pending, mut passed_on) = (vec![(user, index)], IndexSet::new());
    while let Some((user, index)) = pending.pop() {
        // The sign that `copysign` takes decides a result that need not be a NaN.
        if is_move(user) || (is_sign_operation(user) && index == 0) {
            if passed_on.insert(user) {
                pending.extend(uses(user));
            }
        } else if !is_arithmetic(user) {
            return true;
        }
    }
    false
}

/// Each user of a value, with the position of the operand.
fn uses(value: Value) -> Vec<(Value, usize)> {
    let mut uses = Vec::new();
    for user in IndexSet::<Value>::from_iter(value.users()) {
        let positions = user.operands().into_iter().enumerate().filter(|(_, operand)| *operand == value);
        uses.extend(positions.map(|(index, _)| (user, index)));
    }
    uses
}

pub fn observing_uses(value: Value) -> Vec<(Value, usize)> {
    uses(value).into_iter().filter(|(user, index)| observes(*user, *index)).collect()
}

pub fn is_observed(value: Value) -> bool {
    uses(value).into_iter().any(|(user, index)| observes(user, index))
}

/// Whether an integer is moved into a floating-point value whose bits can be seen.
pub fn becomes_observed_float(integer: Value) -> bool {
    let (mut reached, mut next) = (IndexSet::from([integer]), 0);
    while let Some(&value) = reached.get_index(next) {
        if !value.ty().scalar().is_float() {
            reached.extend(value.users().into_iter().filter(|user| is_move(*user)));
        } else if is_observed(value) {
            return true;
        }
        next += 1;
    }
    false
}

/// Whether any NaN is a right result of a sign operation. That holds if its operand is never a NaN, or if it negates
/// a NaN that arithmetic made and that nothing else shows.
pub fn accepts_any_nan(operation: Value) -> bool {
    let operand = operation.inputs()[0];
    is_never_nan(operand)
        || (operation.opcode() == Some(Opcode::FNEG)
            && is_unseen_nan(operand, operation, &operation.users(), MERGE_DEPTH))
}

fn is_never_nan(value: Value) -> bool {
    matches!(value.opcode(), Some(Opcode::SI_TO_FP | Opcode::UI_TO_FP)) || value.is_non_nan_constant()
}

/// Whether a value is at worst an arbitrary NaN whose bits only its negation shows.
///
/// `consumer` passes the value on to the negation, and `alternatives` are the users of the negation. A user that
/// chooses between the value and its negation shows only one of the two.
fn is_unseen_nan(value: Value, consumer: Value, alternatives: &[Value], depth: usize) -> bool {
    if is_never_nan(value) {
        return true;
    }
    let merged = || value.operands().into_iter().filter(|operand| operand.ty() == value.ty());
    let is_arbitrary = is_arithmetic(value)
        || (is_merge(value) && depth > 0 && merged().all(|input| is_unseen_nan(input, value, alternatives, depth - 1)));
    let is_harmless = |(user, index): (Value, usize)| {
        user == consumer || (is_merge(user) && alternatives.contains(&user)) || !observes(user, index)
    };
    is_arbitrary && uses(value).into_iter().all(is_harmless)
}
