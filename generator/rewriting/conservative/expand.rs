//! Spells out scalar intrinsics in shifts, logic, comparisons and selects, as the LangRef defines them.

use super::floats::Floats;
use super::integers::Integers;
use crate::rewriting::llvm::{Builder, LoadedModule, Opcode, Value};

/// Inserts the expansion of an instruction before it, and returns its value. Returns `None` if there is no expansion.
pub fn expansion<'c>(module: &LoadedModule<'c>, instruction: Value<'c>) -> Option<Value<'c>> {
    let is_negation = instruction.opcode() == Some(Opcode::FNEG);
    let name = instruction.called_intrinsic().or(is_negation.then(|| "fneg".to_owned()))?;
    let (inputs, builder) = (instruction.inputs(), Builder::before(instruction));
    let ty = inputs.first()?.ty();
    match ty.integer_bits() {
        Some(bits) => Integers { module, builder, ty, bits }.expand(&name, &inputs, instruction.ty()),
        None => Floats::new(module, builder, ty)?.expand(&name, &inputs, instruction.ty()),
    }
}
