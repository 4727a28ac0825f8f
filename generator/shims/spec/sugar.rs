//! Turns each way of writing a lowering into a body, for one combination of immediates.

use super::expansion::replace_names;
use super::invocation::is_plain_name;
use super::source::{Diagnostic, Location, unknown};
use super::{Body, BodyWriter, Callee, Effects, Invocation, Operand, Type, Variant};
use crate::languages::IrType;

pub struct Site<'a> {
    pub variant: &'a Variant,
    pub combination: &'a [u32],
    pub effects: Effects,
    /// The location of the lowering's string in the shim file.
    pub location: Location,
}

impl Site<'_> {
    fn constant(&self, param: &str) -> Option<String> {
        self.variant.value_of(param, self.combination).map(|value| value.to_string())
    }

    fn writer(&self) -> BodyWriter {
        BodyWriter::avoiding(self.variant.params.iter().map(|param| param.name.as_str()))
    }

    /// Builds the body of an `ir` or an `emulate` lowering.
    pub fn ir(&self, text: &str) -> Result<Body, Diagnostic> {
        let text = replace_names(text, '%', |name| self.constant(name));
        Body::read(&text, self.variant, self.effects).map_err(|error| self.location.ir_error(&text, error))
    }

    /// Builds the body of an `intrinsic` lowering.
    pub fn intrinsic(&self, name: &str) -> Result<Body, Diagnostic> {
        if !name.starts_with("llvm.") || !is_plain_name(name) {
            let message = format!("`{name}` is not an intrinsic's name, such as `llvm.nvvm.nanosleep`");
            return Err(self.location.error(message));
        }
        let mut writer = self.writer();
        let mut operands = Vec::new();
        for param in &self.variant.params {
            let value = self.constant(&param.name).unwrap_or_else(|| format!("%{}", param.name));
            let value = bitcast(&mut writer, value, &param.ty.ir(), &param.ty.native());
            operands.push(Operand { ty: param.ty.native(), value });
        }
        let native = IrType::of_results(self.variant.results.iter().map(Type::native).collect());
        writer.call(Invocation {
            result: (native != IrType::Void).then(|| "%result".to_owned()),
            returns: native.clone(),
            callee: Callee::Intrinsic(name.to_owned()),
            operands,
            effects: self.effects,
        });
        let returns = self.variant.returns();
        let result = match &returns {
            IrType::Struct(_) if returns != native => {
                let registers = writer.split(&native, "%result");
                writer.join(&returns, &mut registers.into_iter().map(|register| register.value), "%result")
            }
            _ => bitcast(&mut writer, "%result".to_owned(), &native, &returns),
        };
        writer.ret(&returns, &result);
        Ok(Body::written(writer, self.variant))
    }

    /// Builds the body of a `ptx` lowering.
    pub fn ptx(&self, text: &str) -> Result<Body, Diagnostic> {
        let mut names: Vec<String> = match self.variant.results.len() {
            1 => vec!["result".to_owned()],
            count => (0..count).map(|index| format!("result{index}")).collect(),
        };
        let mut operands = Vec::new();
        for param in self.variant.params.iter().filter(|param| param.immediate.is_none()) {
            names.push(param.name.clone());
            operands.push(Operand { ty: param.ty.ir(), value: format!("%{}", param.name) });
        }
        let mut mistake = None;
        let lines: Vec<&str> = text.trim().lines().map(str::trim).collect();
        let code = replace_names(&lines.join("\n"), '$', |name| {
            let numbered = names.iter().position(|known| known == name).map(|index| format!("${index}"));
            let replacement = numbered.or_else(|| self.constant(name));
            if replacement.is_none() {
                mistake = Some(unknown("operand", name, &names.iter().map(String::as_str).collect::<Vec<_>>()));
            }
            replacement
        });
        if let Some(mistake) = mistake {
            return Err(self.location.error(mistake));
        }
        let (mut writer, returns) = (self.writer(), self.variant.returns());
        writer.asm("%result", &returns, &code, &operands, self.effects);
        writer.ret(&returns, "%result");
        Ok(Body::written(writer, self.variant))
    }
}

fn bitcast(writer: &mut BodyWriter, value: String, from: &IrType, to: &IrType) -> String {
    if from == to { value } else { writer.define(&value, "cast", format!("bitcast {from} {value} to {to}")) }
}
