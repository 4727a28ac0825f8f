//! The types of the numbers that a kernel is given.

use crate::execution::machine::FloatFormat;
use rustc_apfloat::Round;
use std::fmt;

/// The type of a scalar, or of a buffer's elements. It is written as in Rust, such as `u32`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    serde::Serialize,
    serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the names are those of Rust and PTX")]
pub enum ElementType {
    Bool,
    U8,
    U16,
    U32,
    U64,
    #[strum(to_string = "i8", serialize = "s8")]
    I8,
    #[strum(to_string = "i16", serialize = "s16")]
    I16,
    #[strum(to_string = "i32", serialize = "s32")]
    I32,
    #[strum(to_string = "i64", serialize = "s64")]
    I64,
    E4m3,
    E5m2,
    F16,
    Bf16,
    F32,
    F64,
}

/// The value of an element of any type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Integer(i128),
    Float(f64),
}

impl ElementType {
    /// The size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 | Self::E4m3 | Self::E5m2 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::Bf16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    fn float_format(self) -> Option<FloatFormat> {
        match self {
            Self::E4m3 => Some(FloatFormat::E4m3),
            Self::E5m2 => Some(FloatFormat::E5m2),
            Self::F16 => Some(FloatFormat::F16),
            Self::Bf16 => Some(FloatFormat::Bf16),
            Self::F32 => Some(FloatFormat::F32),
            Self::F64 => Some(FloatFormat::F64),
            _ => None,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        self.float_format().is_some()
    }

    pub(crate) fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Reads one element from its little-endian bytes.
    pub(crate) fn decode(self, bytes: &[u8]) -> Number {
        let bits = bytes.iter().rev().fold(0, |bits, byte| bits << 8 | u64::from(*byte));
        let unused = 64 - 8 * self.size();
        match self.float_format() {
            Some(format) => Number::Float(format.to_f64(bits)),
            None if self.is_signed_integer() => Number::Integer(((bits << unused) as i64 >> unused).into()),
            None => Number::Integer(bits.into()),
        }
    }

    /// The little-endian bytes of a number, or `None` if it is out of the type's range. A float is rounded to nearest.
    pub(crate) fn encode(self, number: Number) -> Option<Vec<u8>> {
        let bits = match (self.float_format(), number) {
            (Some(format), _) => format.round(number.to_float(), Round::NearestTiesToEven),
            (None, Number::Integer(integer)) => integer as u64,
            (None, Number::Float(_)) => return None,
        };
        let bytes = bits.to_le_bytes()[..self.size()].to_vec();
        let fits = match self.decode(&bytes) {
            Number::Float(rounded) => rounded.is_finite() == number.to_float().is_finite(),
            decoded => decoded == number && (self != Self::Bool || bits <= 1),
        };
        fits.then_some(bytes)
    }
}

impl Number {
    pub fn to_float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) if f64::from(float as f32) == float => write!(f, "{:?}", float as f32),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}

/// A Rust type that a [`Buffer`](super::Buffer) or a scalar argument can be made of.
pub trait Element: Copy {
    /// The type that the kernel sees.
    const TYPE: ElementType;

    /// Appends the little-endian bytes of the value.
    fn append_to(self, bytes: &mut Vec<u8>);

    /// Reads a value from exactly as many little-endian bytes as its type has.
    fn from_bytes(bytes: &[u8]) -> Self;
}

macro_rules! elements {
    ($($rust:ty: $name:ident),*) => {$(
        impl Element for $rust {
            const TYPE: ElementType = ElementType::$name;

            fn append_to(self, bytes: &mut Vec<u8>) {
                bytes.extend(self.to_le_bytes());
            }

            fn from_bytes(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().expect("the bytes of one element"))
            }
        }
    )*};
}

elements!(u8: U8, u16: U16, u32: U32, u64: U64, i8: I8, i16: I16, i32: I32, i64: I64, f32: F32, f64: F64);

impl Element for bool {
    const TYPE: ElementType = ElementType::Bool;

    fn append_to(self, bytes: &mut Vec<u8>) {
        bytes.push(self.into());
    }

    fn from_bytes(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }
}
