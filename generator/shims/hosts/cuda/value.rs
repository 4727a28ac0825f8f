//! LLVM's types and constants, as C++ writes them.

use crate::languages::ir::{self, FloatType, Operand, Type};
use crate::shims::spec;
use std::fmt;

/// The error says why a body has no translation.
pub type Result<T> = std::result::Result<T, String>;

/// The type of a scalar inside a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ty {
    Bool,
    /// An unsigned integer, or the bits of a vector or a 16-bit float.
    Bits(u32),
    Float,
    Double,
    /// A generic pointer, whichever space it points into.
    Pointer,
}

impl Ty {
    pub fn of(ty: &Type) -> Result<Self> {
        Ok(match (ty, ty.bits()) {
            (Type::Int(1), _) => Self::Bool,
            (Type::Float(FloatType::Float), _) => Self::Float,
            (Type::Float(FloatType::Double), _) => Self::Double,
            (Type::Pointer(_), _) => Self::Pointer,
            (Type::Int(_) | Type::Float(_) | Type::Vector(..), Some(bits @ (8 | 16 | 32 | 64))) => {
                Self::Bits(bits as u32)
            }
            _ => return Err(format!("C++ has no type for `{ty}`")),
        })
    }

    /// The type of each of a value's parts. A scalar is its own only part.
    pub fn of_parts(ty: &Type) -> Result<Vec<Self>> {
        match ty {
            Type::Void => Ok(Vec::new()),
            Type::Struct(body) => body.fields.iter().map(Self::of).collect(),
            Type::Vector(lanes, lane) if has_parts(ty) => Ok(vec![Self::of(lane)?; *lanes as usize]),
            one => Ok(vec![Self::of(one)?]),
        }
    }
}

/// Whether a value is held field by field or lane by lane, since no C++ scalar has its bits.
pub fn has_parts(ty: &Type) -> bool {
    matches!(ty, Type::Struct(_) | Type::Vector(..)) && Ty::of(ty).is_err()
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Bits(bits) => write!(f, "u{bits}"),
            Self::Float => f.write_str("float"),
            Self::Double => f.write_str("double"),
            Self::Pointer => f.write_str("const void*"),
        }
    }
}

/// A C++ expression of scalar type. Its text needs no parentheses beside an operator.
#[derive(Clone, Debug)]
pub struct CppValue {
    pub ty: Ty,
    pub text: String,
    pub constant: Option<u64>,
    /// The expression that this one was converted from, with that expression's type in a signature.
    pub original: Option<(String, String)>,
}

impl CppValue {
    pub fn new(ty: Ty, text: impl Into<String>) -> Self {
        Self { ty, text: text.into(), constant: None, original: None }
    }

    pub fn from_bits(ty: Ty, bits: u64) -> Self {
        let digits = if bits < 10_000 { bits.to_string() } else { format!("{bits:#x}") };
        let is_short = |number: &f64| (number * 4.0).fract() == 0.0 && number.abs() < 1e6;
        let text = match ty {
            Ty::Bool => (bits != 0).to_string(),
            Ty::Bits(32) => format!("{digits}u"),
            Ty::Bits(64) => format!("{digits}ull"),
            Ty::Bits(_) => format!("{ty}({digits})"),
            Ty::Float => {
                match Some(f64::from(f32::from_bits(bits as u32))).filter(|it| is_short(it) && it.is_sign_positive()) {
                    Some(number) => format!("{number:?}f"),
                    None => format!("bit_cast<float>({digits}u)"),
                }
            }
            Ty::Double => match Some(f64::from_bits(bits)).filter(|it| is_short(it) && it.is_sign_positive()) {
                Some(number) => format!("{number:?}"),
                None => format!("bit_cast<double>({digits}ull)"),
            },
            Ty::Pointer => "nullptr".to_owned(),
        };
        Self { constant: Some(bits), ..Self::new(ty, text) }
    }

    /// Translates a constant. `undef` and `poison` become zero.
    pub fn of_constant(operand: &Operand) -> Result<Self> {
        let bits = match (&operand.ty, &operand.value) {
            // In another space, address 0 is not the generic one.
            (Type::Pointer(0), ir::Value::Null) => Some(0),
            (Type::Pointer(_), ir::Value::Zero) => None,
            _ => operand.constant_bits(),
        };
        let bits = bits.ok_or_else(|| format!("C++ cannot write the constant `{operand}`"))?;
        Ok(Self::from_bits(Ty::of(&operand.ty)?, bits as u64))
    }

    /// The expression cast to `ty`. The cast is left out if it already has that type.
    pub fn as_type(&self, ty: Ty) -> String {
        if ty == self.ty { self.text.clone() } else { format!("{ty}({self})") }
    }

    /// The expression reinterpreted as a signed integer.
    pub fn signed(&self) -> String {
        let Ty::Bits(bits) = self.ty else { return format!("-i32({self})") };
        let name = spec::Type::Int { bits, signed: true }.to_string();
        self.original_as(&name).unwrap_or_else(|| format!("{name}({self})"))
    }

    pub fn original_as(&self, ty: &str) -> Option<String> {
        self.original.clone().filter(|(own, _)| own == ty).map(|(_, text)| text)
    }
}

impl fmt::Display for CppValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}
