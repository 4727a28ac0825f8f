//! Translates calls of other shims, which go through the same functions that users call.

use super::asm::Asm;
use super::signature;
use super::translator::Translator;
use super::value::Result;
use crate::languages::ir::{Call, Instruction};

impl Translator<'_> {
    pub fn call(&mut self, instruction: &Instruction, call: &Call) -> Result<()> {
        if let Some(asm) = call.asm() {
            let is_builtin = self.builtin(instruction, call, &asm.template)?;
            return if is_builtin { Ok(()) } else { self.asm(instruction, Asm::of_call(call, asm)) };
        }
        let symbol = call.name().unwrap_or_default();
        let (shim, variant) = self.catalogue.resolve(symbol).ok_or_else(|| format!("C++ cannot call `{symbol}`"))?;
        let values = call.arguments.iter().map(|operand| self.scalar(operand)).collect::<Result<Vec<_>>>()?;
        let mut passed = variant.params.iter().zip(&values);
        let at_run_time = passed.any(|(param, value)| param.immediate.is_some() && value.constant.is_none());
        let (mut constants, mut arguments) = (Vec::new(), Vec::new());
        for (param, group) in variant.grouped(&values) {
            let value = &group[0];
            match (param.immediate.as_ref().filter(|rule| !(at_run_time && rule.run_time)), value.constant) {
                _ if param.array.is_some() => {
                    let elements = group.iter().map(|value| signature::argument(shim, param, value));
                    arguments.push(signature::array(&Vec::from_iter(elements)));
                }
                (None, _) => arguments.push(signature::argument(shim, param, value)),
                (Some(_), Some(constant)) => constants.push(signature::immediate(param, constant as u32)),
                (Some(_), None) => return Err(format!("`{}` of `{}` must be a constant", param.name, shim.name)),
            }
        }
        let constants = if constants.is_empty() { String::new() } else { format!("<{}>", constants.join(", ")) };
        // The name is qualified, since a local value may have the shim's name.
        let called =
            format!("ptxshim::{}{constants}({})", signature::function_name(shim, variant), arguments.join(", "));
        let Some(local) = instruction.result.filter(|local| self.uses(Some(*local)) > 0) else {
            self.lines.push(called + ";");
            return Ok(());
        };
        let name = self.names.temporary(&self.body.locals[local].name);
        self.lines.push(format!("const auto {name} = {called};"));
        let part = |(index, ty)| {
            let text = match variant.results.len() {
                length if variant.returns_array => signature::element(&name, index, length),
                1 => name.clone(),
                _ => format!("{name}.{}", signature::field(index)),
            };
            signature::to_body_type(ty, signature::type_name(ty), text)
        };
        self.bind(local, variant.results.iter().enumerate().map(part).collect());
        Ok(())
    }
}
