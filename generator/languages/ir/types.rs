//! LLVM's types. They are cheap to clone, and a named struct carries its fields, so nothing is looked up.

use std::sync::Arc;

use strum::{Display, EnumString};

/// A name without its sigil, quotes or escapes.
pub type Name = Arc<str>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// The width in bits.
    Int(u32),
    Float(FloatType),
    /// The address space. A typed pointer, such as `i8 addrspace(1)*`, is read as the opaque one.
    Pointer(u32),
    Vector(u32, Arc<Type>),
    Array(u64, Arc<Type>),
    Struct(Arc<StructType>),
    Function(Arc<FunctionType>),
    Label,
    Metadata,
    Token,
    /// A struct whose body is not given, or a type that a GPU has no use for, such as `x86_amx`. Holds its spelling.
    Opaque(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum FloatType {
    Half,
    BFloat,
    Float,
    Double,
    #[strum(serialize = "x86_fp80")]
    X86Fp80,
    Fp128,
    #[strum(serialize = "ppc_fp128")]
    PpcFp128,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructType {
    pub name: Option<Name>,
    pub packed: bool,
    pub fields: Vec<Type>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub result: Type,
    pub parameters: Vec<Type>,
    pub variadic: bool,
}

impl FloatType {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::BFloat => 16,
            Self::Float => 32,
            Self::Double => 64,
            Self::X86Fp80 => 80,
            Self::Fp128 | Self::PpcFp128 => 128,
        }
    }
}

impl Type {
    pub const BOOL: Self = Self::Int(1);

    /// A struct with no name and natural padding.
    pub fn tuple(fields: Vec<Self>) -> Self {
        Self::Struct(Arc::new(StructType { name: None, packed: false, fields }))
    }

    /// The type of a vector's lanes, or else the type itself.
    pub fn scalar(&self) -> &Self {
        match self {
            Self::Vector(_, lane) => lane,
            _ => self,
        }
    }

    pub fn lanes(&self) -> Option<u32> {
        match self {
            Self::Vector(lanes, _) => Some(*lanes),
            _ => None,
        }
    }

    /// `scalar`, in as many lanes as this type has.
    pub fn with_scalar(&self, scalar: Self) -> Self {
        match self {
            Self::Vector(lanes, _) => Self::Vector(*lanes, Arc::new(scalar)),
            _ => scalar,
        }
    }

    /// The width of an integer, a float or a vector of either.
    pub fn bits(&self) -> Option<u64> {
        match self {
            Self::Int(bits) => Some(u64::from(*bits)),
            Self::Float(float) => Some(u64::from(float.bits())),
            Self::Vector(lanes, lane) => lane.bits()?.checked_mul(u64::from(*lanes)),
            _ => None,
        }
    }

    /// How many members a vector, an array or a struct has.
    pub fn member_count(&self) -> Option<u64> {
        match self {
            Self::Vector(lanes, _) => Some(u64::from(*lanes)),
            Self::Array(length, _) => Some(*length),
            Self::Struct(body) => Some(body.fields.len() as u64),
            _ => None,
        }
    }

    /// The type of one member of a vector, an array or a struct.
    pub fn member(&self, index: u64) -> Option<&Self> {
        match self {
            Self::Vector(_, member) | Self::Array(_, member) => (Some(index) < self.member_count()).then_some(member),
            Self::Struct(body) => body.fields.get(usize::try_from(index).ok()?),
            _ => None,
        }
    }
}

/// `sadd.sat` for the intrinsic `sadd.sat.v2i16`: each overloaded type has a digit in it, and no later word has.
pub fn without_types(name: &str) -> &str {
    let is_type = |part: &str| part.contains(|c: char| c.is_ascii_digit());
    let types = name.match_indices('.').find(|(dot, _)| name[dot + 1..].split('.').next().is_some_and(is_type));
    types.map_or(name, |(dot, _)| &name[..dot])
}
