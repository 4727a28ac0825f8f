//! The LLVM types that intrinsics and shims pass, and that the lock stores.

use super::target::stored_as_text;
use crate::languages::ir::{FloatType, Parser, Type};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum IrType {
    Void,
    Int(u32),
    Half,
    BFloat,
    Float,
    Double,
    /// With its address space.
    Pointer(u32),
    Vector(u32, Box<IrType>),
    Struct(Vec<IrType>),
}

impl IrType {
    /// The width of a number, or of a vector of numbers.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Self::Int(bits) => Some(*bits),
            Self::Half | Self::BFloat => Some(16),
            Self::Float => Some(32),
            Self::Double => Some(64),
            Self::Vector(length, element) => length.checked_mul(element.bits()?),
            Self::Void | Self::Pointer(_) | Self::Struct(_) => None,
        }
    }

    /// How it is spelt in the name of an overloaded intrinsic.
    pub fn mangled(&self) -> String {
        match self {
            Self::Void => "isVoid".into(),
            Self::Int(bits) => format!("i{bits}"),
            Self::Half => "f16".into(),
            Self::BFloat => "bf16".into(),
            Self::Float => "f32".into(),
            Self::Double => "f64".into(),
            Self::Pointer(space) => format!("p{space}"),
            Self::Vector(length, element) => format!("v{length}{}", element.mangled()),
            Self::Struct(fields) => format!("sl_{}s", itertools::join(fields.iter().map(Self::mangled), "")),
        }
    }

    /// The type of a function with these results.
    pub fn of_results(mut results: Vec<Self>) -> Self {
        match results.len() {
            0 => Self::Void,
            1 => results.remove(0),
            _ => Self::Struct(results),
        }
    }
}

impl TryFrom<&Type> for IrType {
    type Error = String;

    fn try_from(ty: &Type) -> Result<Self, String> {
        Ok(match ty {
            Type::Void => Self::Void,
            Type::Int(bits @ ..=128) => Self::Int(*bits),
            Type::Float(FloatType::Half) => Self::Half,
            Type::Float(FloatType::BFloat) => Self::BFloat,
            Type::Float(FloatType::Float) => Self::Float,
            Type::Float(FloatType::Double) => Self::Double,
            Type::Pointer(space) => Self::Pointer(*space),
            Type::Vector(lanes @ ..=256, lane) => Self::Vector(*lanes, Box::new(Self::try_from(&**lane)?)),
            Type::Struct(body) if !body.packed && !body.fields.is_empty() => {
                Self::Struct(body.fields.iter().map(Self::try_from).collect::<Result<_, _>>()?)
            }
            _ => return Err(format!("a call cannot pass or return `{ty}`")),
        })
    }
}

impl From<&IrType> for Type {
    fn from(ty: &IrType) -> Self {
        match ty {
            IrType::Void => Self::Void,
            IrType::Int(bits) => Self::Int(*bits),
            IrType::Half => Self::Float(FloatType::Half),
            IrType::BFloat => Self::Float(FloatType::BFloat),
            IrType::Float => Self::Float(FloatType::Float),
            IrType::Double => Self::Float(FloatType::Double),
            IrType::Pointer(space) => Self::Pointer(*space),
            IrType::Vector(lanes, lane) => Self::Vector(*lanes, Self::from(&**lane).into()),
            IrType::Struct(fields) => Self::tuple(fields.iter().map(Self::from).collect()),
        }
    }
}

impl FromStr for IrType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parser = Parser::new(text);
        let parsed = parser.plain_type().ok().filter(|_| parser.finish().is_ok());
        let ty = parsed.and_then(|ty| Self::try_from(&ty).ok());
        ty.ok_or_else(|| format!("`{text}` is not a number, vector, pointer or struct type"))
    }
}

impl fmt::Display for IrType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Type::from(self).fmt(f)
    }
}

stored_as_text!(IrType);
