//! The types whose layout a host and the device can be asked for.

use crate::languages::ir::{self, FloatType, Kind, Parser};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const SCALAR_LIMIT: u64 = 1 << 24;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// 8, 16, 32, 64 or 128 bits.
    Int(u32),
    Half,
    Float,
    Double,
    Pointer,
    Array(u64, Box<Type>),
    Struct(Vec<Type>),
}

/// What a compiler says of a type, in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub size: u64,
    pub align: u64,
    /// Of a struct's own fields.
    pub offsets: Vec<u64>,
}

impl Extent {
    /// Reads the size, the alignment and the offsets, in that order.
    pub fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let [size, align, offsets @ ..] = numbers else { return None };
        Some(Self { size: *size, align: *align, offsets: offsets.to_vec() })
    }
}

impl Type {
    /// Its fields, or an array's element.
    pub fn parts(&self) -> &[Type] {
        match self {
            Self::Struct(fields) => fields,
            Self::Array(_, element) => std::slice::from_ref(element),
            _ => &[],
        }
    }

    fn scalars(&self) -> u64 {
        match self {
            Self::Array(length, element) => element.scalars().max(1).saturating_mul(*length),
            Self::Struct(fields) => fields.iter().map(Self::scalars).fold(0, u64::saturating_add),
            _ => 1,
        }
    }

    /// `i1` and `bfloat` are stored as `i8` and `half` are.
    fn of(ty: &ir::Type) -> Result<Self, String> {
        Ok(match ty {
            ir::Type::Int(bits @ (1 | 8 | 16 | 32 | 64 | 128)) => Self::Int((*bits).max(8)),
            ir::Type::Float(FloatType::Half | FloatType::BFloat) => Self::Half,
            ir::Type::Float(FloatType::Float) => Self::Float,
            ir::Type::Float(FloatType::Double) => Self::Double,
            ir::Type::Pointer(_) => Self::Pointer,
            ir::Type::Array(length, element) => Self::Array(*length, Box::new(Self::of(element)?)),
            ir::Type::Struct(body) if !body.packed => {
                Self::Struct(body.fields.iter().map(Self::of).collect::<Result<_, _>>()?)
            }
            ir::Type::Struct(_) | ir::Type::Vector(..) => {
                let advice = "write an array or a plain struct";
                return Err(format!("vectors and packed structs have no counterpart in every host; {advice}"));
            }
            _ => return Err(format!("no host has a type like `{ty}`")),
        })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let mut parser = Parser::new(text);
        let parsed = Self::of(&parser.ty().map_err(|error| error.message)?)?;
        match parser.peek() {
            next if next.kind != Kind::End => Err(format!("`{}` follows it", text[next.span.range().start..].trim())),
            _ if parsed.scalars() > SCALAR_LIMIT => Err(format!("it holds more than {SCALAR_LIMIT} values")),
            _ => Ok(parsed),
        }
    }
}

impl FromStr for Type {
    type Err = String;

    /// Also reads a whole definition, `%record = type { i64, i128 }`.
    fn from_str(typed: &str) -> Result<Self, String> {
        let keyword = ir::lex(typed).nth(2).filter(|token| token.text == "type");
        let checked = Self::parse(&typed[keyword.map_or(0, |keyword| keyword.span.range().end)..]);
        checked.map_err(|why| format!("`{typed}` is not a type such as `{{ i64, [2 x i128] }}`: {why}"))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Half => f.write_str("half"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Pointer => f.write_str("ptr"),
            Self::Array(length, element) => write!(f, "[{length} x {element}]"),
            Self::Struct(fields) if fields.is_empty() => f.write_str("{}"),
            Self::Struct(fields) => write!(f, "{{ {} }}", itertools::join(fields, ", ")),
        }
    }
}
