//! The state of one body's translation.

use super::call::Intrinsics;
use super::code::Code;
use super::value::{Names, Result, RustValue, Ty};
use crate::languages::ir::{Instruction, LocalId, Op, Operand};
use crate::shims::spec::{Body, Catalogue, Type};

pub struct Translator<'a> {
    pub catalogue: &'a Catalogue,
    pub body: &'a Body,
    pub intrinsics: &'a mut Intrinsics,
    pub results: &'a [Type],
    pub never_returns: bool,
    pub names: Names,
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
        let Some(expression) = self.expression(instruction)? else {
            let unnamed = Instruction { result: None, ..instruction.clone() };
            return Err(format!("Rust cannot express `{}`", self.body.code().show(&unnamed)));
        };
        self.emit(instruction.result.map(|local| &*self.body.code().locals[local].name), expression, code);
        Ok(())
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
            Some(local) => Ok(RustValue::named(Ty::of(&operand.ty)?, self.local(local))),
            None => RustValue::constant(operand),
        }
    }
}
