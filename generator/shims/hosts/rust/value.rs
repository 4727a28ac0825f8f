//! LLVM's types, constants and names, as Rust writes them.

use crate::languages::Space;
use crate::languages::ir::{self, FloatType, Operand, Type};
use crate::shims::emit::names::{self, Keywords};
use std::fmt;

/// The error says why a body has no translation.
pub type Result<T> = std::result::Result<T, String>;

/// The type of a value inside a body. Integers are unsigned there, whatever the shim's signature says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    Void,
    Bool,
    Int(u32),
    Float(u32),
    /// A vector or a `bfloat`. Rust holds its bits and cannot compute on it.
    Packed(u32),
    /// Rust holds the generic address, whichever space the pointer is in.
    Pointer(Space),
    /// A struct, or the lanes of a vector that no integer holds.
    Struct(Vec<Ty>),
}

impl Ty {
    pub fn of(ty: &Type) -> Result<Ty> {
        let unknown = || format!("Rust has no type for `{ty}`");
        let bits =
            || [8, 16, 32, 64, 128].into_iter().find(|bits| ty.bits() == Some(u64::from(*bits))).ok_or_else(unknown);
        Ok(match ty {
            Type::Void => Ty::Void,
            Type::Int(1) => Ty::Bool,
            Type::Int(_) => Ty::Int(bits()?),
            Type::Float(FloatType::Half | FloatType::Float | FloatType::Double) => Ty::Float(bits()?),
            Type::Vector(lanes, lane) if bits().is_err() => Ty::Struct(vec![Ty::of(lane)?; *lanes as usize]),
            Type::Float(FloatType::BFloat) | Type::Vector(..) => Ty::Packed(bits()?),
            Type::Pointer(number) => Ty::Pointer(Space::from_number(*number).ok_or_else(unknown)?),
            Type::Struct(body) => Ty::Struct(body.fields.iter().map(Ty::of).collect::<Result<_>>()?),
            _ => return Err(unknown()),
        })
    }

    /// The width of a number.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Ty::Int(bits) | Ty::Float(bits) | Ty::Packed(bits) => Some(*bits),
            _ => None,
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Ty::Void => write!(f, "()"),
            Ty::Bool => write!(f, "bool"),
            Ty::Int(bits) | Ty::Packed(bits) => write!(f, "u{bits}"),
            Ty::Float(bits) => write!(f, "f{bits}"),
            Ty::Pointer(_) => write!(f, "*mut u8"),
            Ty::Struct(fields) => write!(f, "{}", tuple(fields.iter().map(Ty::to_string))),
        }
    }
}

/// A Rust expression for an operand. Its text needs no parentheses after an operator.
#[derive(Clone, Debug)]
pub struct RustValue {
    pub ty: Ty,
    text: String,
    literal: Option<Literal>,
    /// The expression for each field, if the operand is a struct that no variable holds.
    fields: Vec<String>,
}

#[derive(Clone, Copy, Debug)]
enum Literal {
    Int(u128),
    Float,
}

impl RustValue {
    pub fn named(ty: Ty, text: String) -> RustValue {
        RustValue { ty, text, literal: None, fields: Vec::new() }
    }

    pub fn of_fields(ty: Ty, fields: Vec<String>) -> RustValue {
        RustValue { ty, text: tuple(fields.clone()), literal: None, fields }
    }

    /// Translates a constant. `undef` and `poison` become zero.
    pub fn constant(operand: &Operand) -> Result<RustValue> {
        let ty = Ty::of(&operand.ty)?;
        let unknown = || format!("Rust cannot write the constant `{operand}`");
        let bits = || operand.constant_bits().ok_or_else(unknown);
        let (text, literal) = match (&ty, &operand.ty, &operand.value) {
            (Ty::Bool, ..) => ((bits()? == 1).to_string(), None),
            (Ty::Int(_) | Ty::Packed(_), ..) => (integer(bits()?), Some(Literal::Int(bits()?))),
            (_, Type::Float(format), _) => float(bits()?, *format),
            (Ty::Pointer(Space::Shared), _, ir::Value::Global(_)) => ("dynamic_shared::start()".to_owned(), None),
            // In another space, address 0 is not the generic one.
            (Ty::Pointer(Space::Generic), _, ir::Value::Null | ir::Value::Zero)
            | (Ty::Pointer(_), _, ir::Value::Undef | ir::Value::Poison) => {
                ("core::ptr::null_mut::<u8>()".to_owned(), None)
            }
            (Ty::Struct(_), ..) => {
                let members = operand.members().ok_or_else(unknown)?;
                let fields = members.iter().map(|field| Ok(RustValue::constant(field)?.typed()));
                return Ok(RustValue::of_fields(ty, fields.collect::<Result<_>>()?));
            }
            _ => return Err(unknown()),
        };
        Ok(RustValue { ty, text, literal, fields: Vec::new() })
    }

    /// A field of a struct.
    pub fn field(&self, index: usize) -> String {
        self.fields.get(index).cloned().unwrap_or_else(|| format!("{self}.{index}"))
    }

    pub fn integer(&self) -> Option<u128> {
        match self.literal {
            Some(Literal::Int(number)) => Some(number),
            _ => None,
        }
    }

    /// The expression with its type spelt out, for a place where Rust cannot infer it, such as before a method.
    pub fn typed(&self) -> String {
        match self.literal {
            Some(_) if self.text.starts_with('-') => format!("({}_{})", self.text, self.ty),
            Some(_) => format!("{}_{}", self.text, self.ty),
            None => self.text.clone(),
        }
    }

    /// The value of an integer constant, taken as signed.
    pub fn signed_integer(&self) -> Option<i128> {
        let unused = 128 - self.ty.bits()?;
        Some((self.integer()? << unused) as i128 >> unused)
    }

    /// The expression reinterpreted as a signed integer. It needs parentheses before an operator or a method.
    pub fn signed(&self) -> String {
        let bits = self.ty.bits().unwrap_or_default();
        self.signed_integer().map_or_else(|| format!("{self} as i{bits}"), |number| format!("{number}_i{bits}"))
    }

    /// A pointer's address in its own space, as a `u64`.
    pub fn address(&self) -> String {
        match self.ty {
            Ty::Pointer(space) if space != Space::Generic => format!("space::to_{}({self})", space.name()),
            _ => format!("{self} as u64"),
        }
    }
}

impl fmt::Display for RustValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn integer(number: u128) -> String {
    if number < 10_000 { number.to_string() } else { format!("{number:#x}") }
}

/// Writes a float constant. It is a decimal literal only where a few digits are exact.
fn float(bits: u128, format: FloatType) -> (String, Option<Literal>) {
    match ir::to_double(bits, format).filter(|number| (number * 4.0).fract() == 0.0 && number.abs() < 1e6) {
        Some(number) => (format!("{number:?}"), Some(Literal::Float)),
        None => (format!("f{}::from_bits({bits:#x})", format.bits()), None),
    }
}

#[derive(Clone, Default)]
pub struct Rust;

pub type Names = names::Names<Rust>;

impl Keywords for Rust {
    /// These words are avoided by renaming, since `self` and its like cannot be raw identifiers.
    const SORTED: &[&str] = &[
        "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate", "do", "dyn",
        "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop", "macro",
        "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return", "self", "static", "struct", "super",
        "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use", "virtual", "where", "while", "yield",
    ];
}

/// Writes one item as itself, and any other number of items as a tuple.
pub fn group(items: impl IntoIterator<Item = String>) -> String {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() == 1 { items.remove(0) } else { tuple(items) }
}

pub fn tuple(items: impl IntoIterator<Item = String>) -> String {
    match items.into_iter().collect::<Vec<_>>().as_slice() {
        [one] => format!("({one},)"),
        items => format!("({})", items.join(", ")),
    }
}
