//! Restates `byval` types and initial values as plain data, so that the back end has no padding or number to interpret.

use super::{memory, scalars};
use crate::rewriting::llvm::{Builder, Layout, LoadedModule, Value};

/// The size of the largest variable that is flattened, in bytes. Each scalar of one takes far more memory while it is
/// rewritten.
const VARIABLE_LIMIT: u64 = 4 << 20;

/// Turns the `byval` types of a function and of its calls into integer arrays. Sizes and alignments stay, so the other
/// end of each call need not change.
pub fn flatten_byval_types<'c>(module: &LoadedModule<'c>, layout: &Layout, function: Value<'c>) -> Result<(), String> {
    let calls = function.instructions().into_iter().filter(|instruction| instruction.callee().is_some());
    for holder in calls.chain([function]) {
        for index in 0..holder.signature().len() - 1 {
            if let Some(ty) = holder.by_value_type(index).filter(|ty| layout.size(*ty) > 0) {
                holder.set_by_value_type(index, layout.integer_array_like(ty, module)?);
            }
        }
    }
    Ok(())
}

/// Rewrites a variable's initial value as bytes and addresses, and returns whether that was possible.
pub fn flatten_initial_value<'c>(module: &LoadedModule<'c>, layout: &Layout, variable: Value<'c>) -> bool {
    let Some((initial, ty)) = variable.initialiser().zip(variable.initialised_type()) else { return false };
    let (byte, size) = (ty.integer(8), layout.size(ty));
    if size > VARIABLE_LIMIT || ty.length().and(ty.element()) == Some(byte) || variable.name().starts_with("llvm.") {
        return false;
    }
    let builder = Builder::for_constants(ty);
    let mut values = scalars::split(&builder, initial).into_iter();
    let (mut bytes, mut fields, mut written) = (vec![0; size as usize], Vec::new(), 0);
    for unit in memory::units(layout, ty, 0) {
        let (own, start) = (Vec::from_iter(values.by_ref().take(unit.count as usize)), unit.offset as usize);
        if own.iter().all(|value| value.is_literal()) {
            let pieces = scalars::regroup(&builder, layout, &own, byte, unit.bytes as u32);
            for (slot, piece) in bytes[start..].iter_mut().zip(pieces) {
                *slot = piece.constant_integer().unwrap_or(0) as u8;
            }
        } else if unit.count == 1 && layout.size(unit.scalar) == unit.bytes {
            fields.extend([module.bytes(&bytes[written..start]), own[0]]);
            written = start + unit.bytes as usize;
        } else {
            return false;
        }
    }
    fields.push(module.bytes(&bytes[written..]));
    fields.retain(|field| field.ty().length() != Some(0));
    let flat = if written == 0 { module.bytes(&bytes) } else { module.packed_struct(&fields) };
    module.retype_variable(variable, flat.ty(), Some(flat), layout.variable_alignment(variable));
    true
}
