//! Turns each way of writing a lowering into a body, for one combination of immediates.

use super::expansion::replace_names;
use super::invocation::is_plain_name;
use super::source::{Diagnostic, Location, unknown};
use super::{Body, BodyWriter, Callee, Effects, Invocation, Operand, Type, Variant};
use crate::languages::IrType;
use indexmap::IndexMap;
use itertools::Itertools;

pub struct Site<'a> {
    pub variant: &'a Variant,
    pub combination: &'a [u32],
    pub effects: Effects,
    /// The parameter whose registers also hold the results of a `ptx` lowering.
    pub in_place: Option<&'a str>,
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
        let (variant, count) = (self.variant, self.variant.results.len());
        // Each name stands for a range of operand numbers.
        let mut names = IndexMap::new();
        if count > 0 {
            names.insert("result".to_owned(), 0..count);
        }
        if count > 1 || variant.returns_array {
            names.extend((0..count).map(|index| (format!("result{index}"), index..index + 1)));
        }
        let (mut operands, mut tied) = (Vec::new(), None);
        for param in variant.params.iter().filter(|param| param.immediate.is_none()) {
            let mut number = count + operands.len();
            if self.in_place == Some(param.declared_name()) {
                number = operands.len() - *tied.get_or_insert(operands.len());
            }
            names.entry(param.declared_name().to_owned()).or_insert(number..number).end += 1;
            names.insert(param.name.clone(), number..number + 1);
            operands.push(Operand { ty: param.ty.ir(), value: format!("%{}", param.name) });
        }
        let mut mistake = None;
        let lines: Vec<&str> = text.trim().lines().map(str::trim).collect();
        let code = replace_names(&lines.join("\n"), '$', |name| {
            let numbered = names.get(name).map(|numbers| numbers.clone().map(|it| format!("${it}")).join(", "));
            let replacement = numbered.or_else(|| self.constant(name));
            if replacement.is_none() {
                mistake = Some(unknown("operand", name, &names.keys().map(String::as_str).collect::<Vec<_>>()));
            }
            replacement
        });
        if let Some(mistake) = mistake {
            return Err(self.location.error(mistake));
        }
        let (mut writer, returns) = (self.writer(), self.variant.returns());
        writer.tied_asm("%result", &returns, &code, &operands, tied, self.effects);
        writer.ret(&returns, "%result");
        Ok(Body::written(writer, self.variant))
    }
}

fn bitcast(writer: &mut BodyWriter, value: String, from: &IrType, to: &IrType) -> String {
    if from == to { value } else { writer.define(&value, "cast", format!("bitcast {from} {value} to {to}")) }
}
