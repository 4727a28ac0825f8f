//! The state of one body's translation.

use super::call::Intrinsics;
use super::code::Code;
use super::value::{Names, Result, RustValue, Ty};
use crate::languages::ir::{Instruction, LocalId, Op, Operand};
use crate::shims::spec::{Body, Catalogue, Variant};
use std::collections::HashMap;

pub struct Translator<'a> {
    pub catalogue: &'a Catalogue,
    pub body: &'a Body,
    pub intrinsics: &'a mut Intrinsics,
    pub variant: &'a Variant,
    pub never_returns: bool,
    pub names: Names,
    /// The structs that are only used in their own block, and so need no variable. Filling in a struct would otherwise
    /// spell all its fields once for each field.
    pub unnamed: HashMap<LocalId, RustValue>,
    /// Whether the code so far needs an `unsafe` block.
    pub is_unsafe: bool,
}

impl Translator<'_> {
    /// Adds an instruction that is neither a phi nor a terminator.
    pub fn instruction(&mut self, instruction: &Instruction, code: &mut Code) -> Result<()> {
        if let (Op::Call(call), Some(invocation)) = (&instruction.op, self.body.invocation(instruction)) {
            let operands = call.arguments.iter().map(|operand| self.operand(operand)).collect::<Result<Vec<_>>>()?;
            return self.call(invocation, &operands, code);
        }
        if let (Some(local), Some(value)) = (instruction.result, self.inserted(instruction)?) {
            if self.leaves_block(local) {
                code.bind(self.local(local), value.to_string());
            } else {
                self.unnamed.insert(local, value);
            }
            return Ok(());
        }
        let Some(expression) = self.expression(instruction)? else {
            let unnamed = Instruction { result: None, ..instruction.clone() };
            return Err(format!("Rust cannot express `{}`", self.body.code().show(&unnamed)));
        };
        self.emit(instruction.result.map(|local| &*self.body.code().locals[local].name), expression, code);
        Ok(())
    }

    /// Whether a phi or another block than its own uses the local.
    fn leaves_block(&self, local: LocalId) -> bool {
        let uses = |it: &Instruction| it.op.operands().iter().any(|operand| operand.local() == Some(local));
        self.body.code().blocks.iter().any(|block| {
            let is_own = block.instructions.iter().any(|it| it.result == Some(local));
            if is_own { block.phis() } else { &block.instructions[..] }.iter().any(uses)
        })
    }

    pub fn emit(&mut self, result: Option<&str>, expression: String, code: &mut Code) {
        match result {
            Some(result) => code.bind(self.names.of(result), expression),
            None => code.push(expression + ";"),
        }
    }

    pub fn local(&mut self, local: LocalId) -> String {
        self.names.of(&self.body.code().locals[local].name)
    }

    pub fn operand(&mut self, operand: &Operand) -> Result<RustValue> {
        match operand.local() {
            Some(local) if self.unnamed.contains_key(&local) => Ok(self.unnamed[&local].clone()),
            Some(local) => Ok(RustValue::named(Ty::of(&operand.ty)?, self.local(local))),
            None => RustValue::constant(operand),
        }
    }
}
