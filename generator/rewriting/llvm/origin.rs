//! Follows a pointer back to what it points into.

use super::{LoadedModule, Opcode, Value};
use crate::languages::Space;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeSet, HashSet};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Origin {
    /// The numbers of the address spaces that the pointer is known to reach on some path.
    pub spaces: BTreeSet<u32>,
    /// Whether some path ends at a load, a call or a device function's parameter, which the optimiser may yet see
    /// through.
    pub is_obscured: bool,
    /// The address space that the pointer reaches on every path. A kernel's parameter counts as global memory.
    pub only_space: Option<u32>,
    /// The largest alignment that the pointer is sure to have, if it points into a variable.
    pub alignment: Option<u64>,
}

impl Origin {
    /// Traces a pointer to its origin. `kernels` are the kernels of `module`.
    pub fn of<'c>(pointer: Value<'c>, module: &LoadedModule, kernels: &IndexSet<Value<'c>>) -> Self {
        let mut origin = Self { alignment: alignment(pointer, module), ..Self::default() };
        let (mut pending, mut seen) = (vec![pointer], HashSet::new());
        let (mut is_from_launch, mut is_from_constant) = (false, false);
        while let Some(value) = pending.pop() {
            if !seen.insert(value) {
                continue;
            }
            let operands = value.operands();
            match (value.ty().address_space(), value.opcode()) {
                (Some(space @ 1..), _) => drop(origin.spaces.insert(space)),
                (_, Some(Opcode::ALLOCA)) => drop(origin.spaces.insert(Space::Local.number())),
                (_, Some(Opcode::GET_ELEMENT_PTR | Opcode::BIT_CAST | Opcode::ADDR_SPACE_CAST)) => {
                    pending.push(operands[0])
                }
                (_, Some(Opcode::SELECT)) => pending.extend(&operands[1..]),
                (_, Some(Opcode::PHI)) => pending.extend(operands),
                (_, Some(_)) => origin.is_obscured = true,
                (_, None) => match value.function() {
                    None => is_from_constant = true,
                    Some(function) => {
                        let index = function.parameters().iter().position(|found| *found == value).unwrap_or(0);
                        if function.by_value_type(index).is_some() {
                            origin.spaces.insert(Space::Local.number());
                        } else if kernels.contains(&function) {
                            is_from_launch = true;
                        } else {
                            origin.is_obscured = true;
                            pending.extend(
                                function.calls().iter().filter_map(|call| call.arguments().get(index).copied()),
                            );
                        }
                    }
                },
            }
        }
        let mut all = origin.spaces.clone();
        all.extend(is_from_launch.then_some(Space::Global.number()));
        if all.len() == 1 && !origin.is_obscured && !is_from_constant {
            origin.only_space = all.first().copied();
        }
        origin
    }
}

/// Returns the alignment of a pointer into a variable. With a run-time index the offset is unknown, so only the
/// variable's own alignment counts.
fn alignment(mut pointer: Value, module: &LoadedModule) -> Option<u64> {
    // Unreachable code may define a pointer in terms of itself.
    const STEP_LIMIT: usize = 64;
    let mut offset = Some(0_i64);
    for _ in 0..STEP_LIMIT {
        match pointer.opcode() {
            Some(Opcode::GET_ELEMENT_PTR) => {
                offset = offset.and_then(|offset| offset.checked_add(constant_offset(pointer, module)?))
            }
            Some(Opcode::BIT_CAST | Opcode::ADDR_SPACE_CAST) => {}
            _ => {
                let declared = u64::from(pointer.declared_alignment()?);
                return Some(1 << (declared | offset.unwrap_or(0) as u64).trailing_zeros());
            }
        }
        pointer = pointer.operands()[0];
    }
    None
}

/// Returns the number of bytes that a `getelementptr` adds, if its indices are constants.
pub fn constant_offset(gep: Value, module: &LoadedModule) -> Option<i64> {
    let indices: Vec<i64> = gep.operands()[1..].iter().map(|index| index.constant_integer()).collect::<Option<_>>()?;
    let mut ty = gep.indexed_type()?;
    let mut offset = indices.first()?.checked_mul(ty.size(module) as i64)?;
    for &index in &indices[1..] {
        let step = match ty.fields() {
            Some(fields) => {
                let step = ty.field_offset(module, index as usize)? as i64;
                ty = fields[index as usize];
                step
            }
            None => {
                ty = ty.element()?;
                index.checked_mul(ty.size(module) as i64)?
            }
        };
        offset = offset.checked_add(step)?;
    }
    Some(offset)
}
