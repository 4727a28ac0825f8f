//! The LLVM types that intrinsics and shims pass.

use super::target::stored_as_text;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const NESTING_LIMIT: usize = 8;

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
    /// Reads a type from the start of `text`, and returns what follows it.
    pub fn parse_prefix(text: &str) -> Option<(Self, &str)> {
        Self::parse_nested(text, 0)
    }

    fn parse_nested(text: &str, depth: usize) -> Option<(Self, &str)> {
        let text = text.trim_start();
        if depth > NESTING_LIMIT {
            return None;
        }
        if let Some(inner) = text.strip_prefix('<') {
            let (length, inner) = inner.split_once('x')?;
            let (element, rest) = Self::parse_nested(inner, depth + 1)?;
            let length = length.trim().parse().ok().filter(|length| (1..=256).contains(length))?;
            return Some((Self::Vector(length, Box::new(element)), rest.trim_start().strip_prefix('>')?));
        }
        if let Some(mut rest) = text.strip_prefix('{') {
            let mut fields = Vec::new();
            loop {
                let (field, after) = Self::parse_nested(rest, depth + 1)?;
                fields.push(field);
                match after.trim_start().split_at_checked(1)? {
                    (",", after) => rest = after,
                    ("}", after) => return Some((Self::Struct(fields), after)),
                    _ => return None,
                }
            }
        }
        let (word, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric()).unwrap_or(text.len()));
        let scalar = match word {
            "void" => Self::Void,
            "half" => Self::Half,
            "bfloat" => Self::BFloat,
            "float" => Self::Float,
            "double" => Self::Double,
            "ptr" => match rest.trim_start().strip_prefix("addrspace(") {
                Some(inner) => {
                    let (space, rest) = inner.split_once(')')?;
                    return Some((Self::Pointer(space.parse().ok()?), rest));
                }
                None => Self::Pointer(0),
            },
            _ => Self::Int(word.strip_prefix('i')?.parse().ok().filter(|bits| (1..=128).contains(bits))?),
        };
        Some((scalar, rest))
    }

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

impl FromStr for IrType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match Self::parse_prefix(text) {
            Some((parsed, rest)) if rest.trim().is_empty() => Ok(parsed),
            _ => Err(format!("`{text}` is not a number, vector, pointer or struct type")),
        }
    }
}

impl fmt::Display for IrType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Half => f.write_str("half"),
            Self::BFloat => f.write_str("bfloat"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Pointer(0) => f.write_str("ptr"),
            Self::Pointer(space) => write!(f, "ptr addrspace({space})"),
            Self::Vector(length, element) => write!(f, "<{length} x {element}>"),
            Self::Struct(fields) => write!(f, "{{ {} }}", itertools::join(fields, ", ")),
        }
    }
}

stored_as_text!(IrType);
