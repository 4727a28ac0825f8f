//! The types of a shim's parameters and results, which every host can express.

use super::source::unknown;
use crate::languages::{IrType, Space};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Bool,
    Int { bits: u32, signed: bool },
    F16,
    Bf16,
    F32,
    F64,
    F16x2,
    Bf16x2,
    Pointer { space: Space, pointee: Box<Type> },
}

const NAMES: [&str; 15] =
    ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64", "f16", "bf16", "f32", "f64", "f16x2", "bf16x2"];

impl Type {
    /// Reads `u32`, `*shared u32`, or `*u32`, which points into `free_space`.
    pub fn parse(text: &str, free_space: Space) -> Result<Self, String> {
        let Some(pointer) = text.trim().strip_prefix('*') else {
            return Self::scalar(text.trim());
        };
        let (space, pointee) = match pointer.trim().split_once(' ') {
            Some((name, pointee)) => {
                let space = Space::ALL.into_iter().find(|space| space.name() == name);
                (space.ok_or_else(|| unknown("address space", name, &Space::ALL.map(Space::name)))?, pointee)
            }
            None => (free_space, pointer),
        };
        Ok(Self::Pointer { space, pointee: Box::new(Self::scalar(pointee.trim())?) })
    }

    pub fn scalar(name: &str) -> Result<Self, String> {
        Self::named(name).ok_or_else(|| unknown("type", name, &NAMES))
    }

    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "bool" => Self::Bool,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "f32" => Self::F32,
            "f64" => Self::F64,
            "f16x2" => Self::F16x2,
            "bf16x2" => Self::Bf16x2,
            _ if NAMES.contains(&name) => {
                Self::Int { bits: name[1..].parse().expect("a listed width"), signed: name.starts_with('i') }
            }
            _ => return None,
        })
    }

    /// The IR type in a shim's signature, which is the same on every LLVM.
    pub fn ir(&self) -> IrType {
        match self {
            Self::Bf16 => IrType::Int(16),
            Self::F16x2 | Self::Bf16x2 => IrType::Int(32),
            _ => self.native(),
        }
    }

    /// The IR type in which an intrinsic takes a value of this type.
    pub fn native(&self) -> IrType {
        match self {
            Self::Bool => IrType::Int(1),
            Self::Int { bits, .. } => IrType::Int(*bits),
            Self::F16 => IrType::HALF,
            Self::Bf16 => IrType::BFLOAT,
            Self::F32 => IrType::FLOAT,
            Self::F64 => IrType::DOUBLE,
            Self::F16x2 => IrType::Vector(2, IrType::HALF.into()),
            Self::Bf16x2 => IrType::Vector(2, IrType::BFLOAT.into()),
            Self::Pointer { space, .. } => IrType::Pointer(space.number()),
        }
    }

    /// The type's name in a PTX opcode.
    pub fn ptx(&self) -> String {
        match self {
            Self::Bool => "pred".into(),
            Self::Int { bits, signed: true } => format!("s{bits}"),
            Self::Pointer { space: Space::Tensor, .. } => "u32".into(),
            Self::Pointer { .. } => "u64".into(),
            _ => self.to_string(),
        }
    }

    pub fn space(&self) -> Option<Space> {
        match self {
            Self::Pointer { space, .. } => Some(*space),
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Int { bits, signed } => write!(f, "{}{bits}", if *signed { 'i' } else { 'u' }),
            Self::F16x2 => f.write_str("f16x2"),
            Self::Bf16x2 => f.write_str("bf16x2"),
            Self::Pointer { space: Space::Generic, pointee } => write!(f, "*{pointee}"),
            Self::Pointer { space, pointee } => write!(f, "*{} {pointee}", space.name()),
            float => f.write_str(&float.native().mangled()),
        }
    }
}
