//! The types whose layout a host and the device can be asked for.

use crate::languages::ir::{self, Kind, Parser, Type};
use serde::{Deserialize, Serialize};

const SCALAR_LIMIT: u64 = 1 << 24;

/// A type's layout according to one compiler, in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub size: u64,
    pub align: u64,
    /// The offset of each direct field of a struct.
    pub offsets: Vec<u64>,
}

impl Extent {
    /// Reads the size, the alignment and the offsets, in that order.
    pub fn from_numbers(numbers: &[u64]) -> Option<Self> {
        let [size, align, offsets @ ..] = numbers else { return None };
        Some(Self { size: *size, align: *align, offsets: offsets.to_vec() })
    }
}

/// Parses a type that every host can lay out, or a whole definition such as `%record = type { i64, i128 }`.
///
/// The result holds only integers of 8 to 128 bits, `half`, `float`, `double`, `ptr`, arrays and unnamed structs.
pub fn parse_type(typed: &str) -> Result<Type, String> {
    let keyword = ir::lex(typed).nth(2).filter(|token| token.text == "type");
    let checked = parse(&typed[keyword.map_or(0, |keyword| keyword.span.range().end)..]);
    checked.map_err(|why| format!("`{typed}` is not a type such as `{{ i64, [2 x i128] }}`: {why}"))
}

fn parse(text: &str) -> Result<Type, String> {
    let mut parser = Parser::new(text);
    let parsed = stored(&parser.ty().map_err(|error| error.message)?)?;
    match parser.peek() {
        next if next.kind != Kind::End => Err(format!("`{}` follows it", text[next.span.range().start..].trim())),
        _ if scalars(&parsed) > SCALAR_LIMIT => Err(format!("it holds more than {SCALAR_LIMIT} values")),
        _ => Ok(parsed),
    }
}

/// The type that a host stores `ty` as: `i1` becomes `i8`, `bfloat` becomes `half`, and every pointer is generic.
fn stored(ty: &Type) -> Result<Type, String> {
    Ok(match ty {
        Type::Int(bits @ (1 | 8 | 16 | 32 | 64 | 128)) => Type::Int((*bits).max(8)),
        &Type::HALF | &Type::BFLOAT => Type::HALF,
        &Type::FLOAT | &Type::DOUBLE => ty.clone(),
        Type::Pointer(_) => Type::Pointer(0),
        Type::Array(length, element) => Type::Array(*length, stored(element)?.into()),
        Type::Struct(body) if !body.packed => Type::tuple(body.fields.iter().map(stored).collect::<Result<_, _>>()?),
        Type::Struct(_) | Type::Vector(..) => {
            let advice = "write an array or a plain struct";
            return Err(format!("vectors and packed structs have no counterpart in every host; {advice}"));
        }
        _ => return Err(format!("no host has a type like `{ty}`")),
    })
}

fn scalars(ty: &Type) -> u64 {
    match ty {
        Type::Array(length, element) => scalars(element).max(1).saturating_mul(*length),
        Type::Struct(body) => body.fields.iter().map(scalars).fold(0, u64::saturating_add),
        _ => 1,
    }
}

/// The fields of a struct, or the element of an array.
pub fn parts(ty: &Type) -> &[Type] {
    if let Type::Array(_, element) = ty { std::slice::from_ref(element) } else { ty.fields() }
}
