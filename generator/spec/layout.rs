//! The types whose layout a host and the device can be asked for.

use super::IrType;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

const NESTING_LIMIT: usize = 32;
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

    fn parse_prefix(text: &str, depth: usize) -> Result<(Self, &str), String> {
        let text = text.trim_start();
        let expected = |what: &str, rest: &str| match rest.trim() {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what} at `{rest}`"),
        };
        if depth > NESTING_LIMIT {
            return Err(format!("it is nested more than {NESTING_LIMIT} deep"));
        }
        let (parsed, mut rest) = if let Some(mut rest) = text.strip_prefix('{').map(str::trim_start) {
            let mut fields = Vec::new();
            while !rest.starts_with('}') {
                if !fields.is_empty() {
                    rest = rest.strip_prefix(',').ok_or_else(|| expected("`,` or `}`", rest))?;
                }
                let (field, after) = Self::parse_prefix(rest, depth + 1)?;
                fields.push(field);
                rest = after.trim_start();
            }
            (Self::Struct(fields), &rest[1..])
        } else if let Some(inner) = text.strip_prefix('[') {
            let split =
                inner.split_once('x').and_then(|(length, element)| Some((length.trim().parse().ok()?, element)));
            let (length, element) = split.ok_or_else(|| expected("`[LENGTH x TYPE]`", text))?;
            let (element, rest) = Self::parse_prefix(element, depth + 1)?;
            (
                Self::Array(length, Box::new(element)),
                rest.trim_start().strip_prefix(']').ok_or_else(|| expected("`]`", rest))?,
            )
        } else if text.starts_with('<') {
            return Err(
                "vectors and packed structs have no counterpart in every host; write an array or a plain struct".into(),
            );
        } else {
            let (scalar, rest) = IrType::parse_prefix(text).ok_or_else(|| expected("a type", text))?;
            (Self::scalar(&scalar)?, rest)
        };
        let pointer = rest.trim_start().starts_with('*');
        rest = rest.trim_start_matches([' ', '*']);
        Ok((if pointer { Self::Pointer } else { parsed }, rest))
    }

    /// `i1` and `bfloat` are stored as `i8` and `half` are.
    fn scalar(ty: &IrType) -> Result<Self, String> {
        Ok(match ty {
            IrType::Int(bits @ (1 | 8 | 16 | 32 | 64 | 128)) => Self::Int((*bits).max(8)),
            IrType::Half | IrType::BFloat => Self::Half,
            IrType::Float => Self::Float,
            IrType::Double => Self::Double,
            IrType::Pointer(_) => Self::Pointer,
            _ => return Err(format!("no host has a type like `{ty}`")),
        })
    }
}

impl FromStr for Type {
    type Err = String;

    /// Also reads a whole definition, `%record = type { i64, i128 }`.
    fn from_str(typed: &str) -> Result<Self, String> {
        let defined = typed.split_once('=').and_then(|(_, definition)| definition.trim_start().strip_prefix("type"));
        let checked = Self::parse_prefix(defined.unwrap_or(typed), 0).and_then(|(parsed, rest)| match rest.trim() {
            "" if parsed.scalars() > SCALAR_LIMIT => Err(format!("it holds more than {SCALAR_LIMIT} values")),
            "" => Ok(parsed),
            rest => Err(format!("`{rest}` follows it")),
        });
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
