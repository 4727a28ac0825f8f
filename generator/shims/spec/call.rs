//! The unit that facts are measured for: an intrinsic with its types and constant arguments.

use super::invocation::is_plain_name;
use super::{Callee, Effects, Invocation, Operand};
use crate::base::text::stored_as_text;
use crate::languages::IrType;
use crate::languages::ir::{Kind, Parser};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

/// An intrinsic's signature with its constant arguments, written `i32 @llvm.nvvm.shfl.sync.up.i32(i32, i32, i32, i32
/// 0)`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Call {
    pub name: String,
    pub returns: IrType,
    /// Each argument's type, with its value if it is a constant integer, since a constant can choose the instruction's
    /// variant.
    pub arguments: Vec<(IrType, Option<i64>)>,
}

impl Call {
    /// Builds a call without constant arguments from a function type such as `i32 (ptr, i32)`.
    pub fn of_type(name: String, function_type: &str) -> Option<Self> {
        let mut parser = Parser::new(function_type);
        let returns = parser.plain_type().ok()?.passable().ok()?;
        Self::with_arguments(name, returns, parser, function_type)
    }

    /// Parses the argument list, which `parser` must be positioned at and which must end `text`.
    fn with_arguments(name: String, returns: IrType, mut parser: Parser, text: &str) -> Option<Self> {
        let arguments = parser.list("(", ")", |parser| {
            let ty = parser.plain_type()?;
            let has_value = !matches!(parser.peek().text, "," | ")");
            let value = if has_value { &text[parser.operand(ty.clone())?.span.range()] } else { "" };
            let ty = ty.passable().map_err(|why| parser.peek().span.error(why))?;
            Ok((ty.clone(), Operand { ty, value: value.to_owned() }.constant()))
        });
        let arguments = arguments.ok()?;
        (parser.finish().is_ok() && is_plain_name(&name)).then_some(Self { name, returns, arguments })
    }

    /// Copies the call with every argument as a run-time value.
    pub fn without_constants(&self) -> Self {
        Self { arguments: self.arguments.iter().map(|(ty, _)| (ty.clone(), None)).collect(), ..self.clone() }
    }

    pub fn declaration(&self) -> String {
        format!("declare {}", self.without_constants())
    }

    /// Builds a call instruction. `value` names each run-time argument, given its position and type.
    pub fn invocation(&self, mut value: impl FnMut(usize, &IrType) -> String, effects: Effects) -> Invocation {
        let operands = self.arguments.iter().enumerate().map(|(index, (ty, constant))| Operand {
            ty: ty.clone(),
            value: constant.map_or_else(|| value(index, ty), |constant| constant.to_string()),
        });
        Invocation {
            result: (self.returns != IrType::Void).then(|| "%result".to_owned()),
            returns: self.returns.clone(),
            callee: Callee::Intrinsic(self.name.clone()),
            operands: operands.collect(),
            effects,
        }
    }
}

impl FromStr for Call {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let mut parser = Parser::new(text);
            let returns = parser.plain_type().ok()?.passable().ok()?;
            let name = parser.take(Kind::Global, "a name").ok()?.name().into_owned();
            Self::with_arguments(name, returns, parser, text)
        };
        parse().ok_or_else(|| format!("`{text}` is not an intrinsic's signature"))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let arguments = self.arguments.iter().map(|(ty, constant)| match constant {
            Some(constant) => format!("{ty} {constant}"),
            None => ty.to_string(),
        });
        write!(f, "{} @{}({})", self.returns, self.name, itertools::join(arguments, ", "))
    }
}

stored_as_text!(Call);
