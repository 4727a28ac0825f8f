//! Addresses in initial values. PTX has only a symbol plus an offset, and a back end knows only some spellings of that.

use crate::base::finding::Outcome;
use crate::rewriting::conservative;
use crate::rewriting::llvm::{Builder, LoadedModule, Opcode, Value, constant_offset};
use crate::rewriting::repair::support::job::Job;
use crate::rewriting::repair::support::probe;
use indexmap::IndexSet;
use std::collections::HashMap;

/// A constant expression whose value is the address of a variable plus an offset.
struct Address<'c> {
    variable: Value<'c>,
    offset: i64,
    /// The address space in which the variable's address is taken.
    space: u32,
    /// The expression with `@data` for the variable and with fixed offsets, so that one probe serves all expressions of
    /// this shape.
    shape: String,
}

impl<'c> Address<'c> {
    fn of(module: &LoadedModule, constant: Value<'c>) -> Option<Self> {
        if constant.is_global_variable() {
            return Some(Self {
                variable: constant,
                offset: 0,
                space: constant.ty().address_space()?,
                shape: "@data".into(),
            });
        }
        let (opcode, mut operands, ty) = (constant.opcode()?, constant.operands(), constant.ty());
        let is_swapped = opcode == Opcode::ADD && operands[0].is_constant_integer();
        if is_swapped {
            operands.reverse();
        }
        let inner = Self::of(module, operands[0])?;
        let (name, operand) = (opcode.name()?, format!("{} {}", operands[0].ty(), inner.shape));
        let (step, shape) = match opcode {
            _ if ty.integer_bits().is_some_and(|bits| bits != 64) || ty.lanes().is_some() => return None,
            Opcode::GET_ELEMENT_PTR if constant.indexed_type()?.integer_bits() == Some(8) => {
                (constant_offset(constant, module)?, format!("{name} (i8, {operand}, i64 4)"))
            }
            Opcode::GET_ELEMENT_PTR => {
                (constant_offset(constant, module)?, format!("{name} ([8 x i16], {operand}, i64 0, i64 2)"))
            }
            Opcode::ADD if is_swapped => (operands[1].constant_integer()?, format!("add (i64 4, {operand})")),
            Opcode::ADD => (operands[1].constant_integer()?, format!("add ({operand}, i64 4)")),
            Opcode::SUB => (operands[1].constant_integer()?.wrapping_neg(), format!("sub ({operand}, i64 -4)")),
            _ if opcode.is_cast() => (0, format!("{name} ({operand} to {ty})")),
            _ => return None,
        };
        let space = if opcode == Opcode::ADDR_SPACE_CAST { ty.address_space()? } else { inner.space };
        Some(Self { variable: inner.variable, offset: inner.offset.wrapping_add(step), space, shape })
    }

    /// Writes a module with a variable that holds an address of this shape, alone or in a struct.
    fn probe(&self, constant: Value, is_alone: bool) -> String {
        let (ty, shape, home) = (constant.ty(), &self.shape, self.variable.ty().address_space().unwrap_or_default());
        let value =
            if is_alone { format!("{ty} {shape}") } else { format!("{{ i64, {ty} }} {{ i64 1, {ty} {shape} }}") };
        format!("@data = addrspace({home}) global [16 x i8] zeroinitializer\n@probe = addrspace(1) global {value}")
    }

    /// Rebuilds the address as one byte offset from the variable, which every back end can write in a struct.
    fn simplest(&self, constant: Value<'c>) -> Value<'c> {
        let (ty, builder) = (constant.ty(), Builder::for_constants(constant.ty()));
        // The back end moves a generic variable to global memory, where its two addresses are equal.
        let base = match self.space {
            0 => builder.cast(Opcode::ADDR_SPACE_CAST, self.variable, ty.generic_pointer()),
            _ => self.variable,
        };
        let pointer = builder.offset_by(base, ty.integer(64).constant(self.offset));
        let integer = || builder.cast(Opcode::PTR_TO_INT, pointer, ty.integer(64));
        match ty.address_space() {
            None => integer(),
            Some(_) if pointer.ty() == ty => pointer,
            Some(_) => builder.cast(Opcode::INT_TO_PTR, integer(), ty),
        }
    }
}

/// Collects the outermost constant expressions of an initial value.
fn expressions<'c>(constant: Value<'c>, found: &mut IndexSet<Value<'c>>) {
    if constant.opcode().is_some() {
        found.insert(constant);
    } else if constant.ty().address_space().is_none() {
        constant.references().into_iter().for_each(|part| expressions(part, found));
    }
}

/// Whether an expression is just a variable's generic address, which every back end writes correctly.
fn is_plain(expression: Value) -> bool {
    expression.opcode() == Some(Opcode::ADDR_SPACE_CAST)
        && expression.ty().address_space() == Some(0)
        && expression.operands()[0].is_global_variable()
}

pub fn simplify(job: &mut Job) -> Result<(), String> {
    let mut verdicts = HashMap::new();
    for variable in job.module.variables().into_iter().filter(|variable| !variable.name().starts_with("llvm.")) {
        let (Some(initial), mut found) = (variable.initialiser(), IndexSet::new()) else { continue };
        expressions(initial, &mut found);
        let (is_alone, mut wrong) = (initial.opcode().is_some(), Vec::new());
        for expression in found.into_iter().filter(|expression| !is_plain(*expression)) {
            let Some(address) = Address::of(job.module, expression) else { continue };
            let text = address.probe(expression, is_alone);
            if !verdicts.contains_key(&text) {
                verdicts.insert(text.clone(), probe::is_right(job.module, &text)?);
            }
            if !verdicts[&text] {
                wrong.push((expression, address));
            }
        }
        if wrong.is_empty() {
            continue;
        }
        let cause = format!("the back end cannot write the initial value of `{}` correctly", variable.name());
        job.found_in_module(Outcome::Repaired, cause);
        // Replacing an expression destroys those that contain it, so the longer ones go first.
        wrong.sort_by_key(|(_, address)| std::cmp::Reverse(address.shape.len()));
        for (expression, address) in wrong {
            let simplest = address.simplest(expression);
            if simplest != expression {
                expression.replace_uses(simplest);
            }
        }
        if is_alone {
            conservative::flatten_initial_value(job.module, &job.layout, variable);
        }
    }
    Ok(())
}
