//! Passes operands and results through a `mov` in inline PTX, which LLVM cannot see through and ptxas removes.
//!
//! Instruction selection then meets each operation alone. A copy has side effects, so it also keeps the operation
//! before it in its block.

use super::{lanes, scalars};
use crate::languages::{IrType, Space};
use crate::rewriting::llvm::{Attribute, Builder, Layout, LoadedModule, Opcode, Value};
use crate::shims::spec::asm_constraint;
use std::collections::HashSet;

/// Passes the instructions' operands and results through opaque copies.
///
/// With `hides_addresses`, the addresses of loads and stores are copied too. That costs the inference of address
/// spaces, the merging of neighbouring accesses and the read-only cache.
pub fn add_copies<'c>(
    module: &LoadedModule<'c>,
    layout: &Layout,
    instructions: &[Value<'c>],
    hides_addresses: bool,
) -> Result<(), String> {
    let copier = Copier::new(module, layout)?;
    let copied = HashSet::from_iter(instructions.iter().copied());
    for &instruction in instructions {
        copier.copy_operands(instruction, &copied);
        if hides_addresses {
            copier.copy_address(instruction);
        }
    }
    instructions.iter().for_each(|instruction| copier.copy_result(*instruction));
    Ok(())
}

/// Passes an instruction's result through an opaque copy, so that the back end cannot sink the instruction.
pub fn keep_in_block(module: &LoadedModule, layout: &Layout, instruction: Value) -> Result<(), String> {
    Copier::new(module, layout).map(|copier| copier.copy_result(instruction))
}

struct Copier<'a> {
    layout: &'a Layout,
    attributes: Vec<Attribute>,
}

impl<'a> Copier<'a> {
    fn new(module: &LoadedModule, layout: &'a Layout) -> Result<Self, String> {
        Ok(Self { layout, attributes: module.attributes("inaccessiblememonly nounwind willreturn")? })
    }

    /// Copies each operand that is not already a `copied` result, and each repeat of an earlier operand.
    fn copy_operands<'c>(&self, instruction: Value<'c>, copied: &HashSet<Value<'c>>) {
        let (Some(opcode), inputs) = (instruction.opcode(), instruction.inputs()) else { return };
        // Back ends divide wider integers only by some constants.
        let is_wide = |value: &Value| value.ty().element().unwrap_or(value.ty()).integer_bits() > Some(64);
        let computes = match opcode {
            Opcode::GET_ELEMENT_PTR => false,
            Opcode::STORE | Opcode::BIT_CAST => true,
            _ if opcode.is_integer_division() => !inputs.iter().any(is_wide),
            _ => opcode.is_lane_wise() || lanes::is_lane_wise_call(instruction),
        };
        if !computes {
            return;
        }
        let immediates = instruction.callee().map(|callee| callee.params_with("immarg")).unwrap_or_default();
        for (index, input) in inputs.iter().enumerate().filter(|(index, _)| !immediates.contains(index)) {
            if holds_numbers(*input) && (!copied.contains(input) || inputs[..index].contains(input)) {
                instruction.set_operand(index, self.copy(&Builder::before(instruction), *input));
            }
        }
    }

    fn copy_address(&self, instruction: Value) {
        let index = match instruction.opcode() {
            Some(Opcode::LOAD) => 0,
            Some(Opcode::STORE) => 1,
            _ => return,
        };
        let pointer = instruction.operands()[index];
        if pointer.ty().address_space().and_then(Space::from_number).is_some_and(Space::is_universal) {
            instruction.set_operand(index, self.mov(&Builder::before(instruction), pointer));
        }
    }

    fn copy_result(&self, instruction: Value) {
        let only_moves =
            matches!(instruction.opcode(), Some(Opcode::INSERT_ELEMENT | Opcode::INSERT_VALUE | Opcode::EXTRACT_VALUE));
        let users = instruction.users();
        // Nothing may stand between a `musttail` call and its `ret`.
        let is_returned = instruction.callee().is_some() && users.iter().all(|user| user.opcode() == Some(Opcode::RET));
        if only_moves || is_returned || users.is_empty() || !holds_numbers(instruction) {
            return;
        }
        let Some(builder) = Builder::after(instruction) else { return };
        // The copy must be the one user that keeps the original.
        let placeholder = builder.freeze(instruction.ty().undefined());
        instruction.replace_uses(self.copy(&builder, placeholder));
        placeholder.replace_with(instruction);
    }

    fn copy<'c>(&self, builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
        let copy_scalar = |scalar: Value<'c>| {
            if scalar.is_undefined() || !scalar.ty().is_number() {
                return scalar;
            }
            let bits = self.layout.bits(scalar.ty());
            let register = bits.next_power_of_two().clamp(16, 64);
            let words = scalars::regroup(
                builder,
                self.layout,
                &[scalar],
                scalar.ty().integer(register),
                bits.div_ceil(register),
            );
            let copies = Vec::from_iter(words.into_iter().map(|word| self.mov(builder, word)));
            scalars::regroup(builder, self.layout, &copies, scalar.ty(), 1)[0]
        };
        scalars::join(builder, value.ty(), &mut scalars::split(builder, value).into_iter().map(copy_scalar))
    }

    /// Builds the opaque copy of an integer or a pointer that fills one register.
    fn mov<'c>(&self, builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
        let bits = self.layout.bits(value.ty());
        let class = asm_constraint(&IrType::Int(bits));
        let copy = builder.volatile_assembly(&format!("mov.b{bits} $0, $1;"), &format!("={class},{class}"), value);
        copy.add_attributes(&self.attributes);
        copy
    }
}

fn holds_numbers(value: Value) -> bool {
    !scalars::is_too_large(value.ty()) && scalars::types(value.ty()).iter().any(|ty| ty.is_number())
}
