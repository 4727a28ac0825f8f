//! LLVM's types. They are cheap to clone, and a named struct carries its fields, so nothing is looked up.

use super::Parser;
use std::sync::Arc;
use strum::{Display, EnumString};

/// A name without its sigil, quotes or escapes.
pub type Name = Arc<str>;

/// A type of LLVM IR. The order of the variants is the order of the overloads in the lock.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    Void,
    /// An integer of this many bits.
    Int(u32),
    Float(FloatType),
    /// A pointer into this address space. A typed pointer, such as `i8 addrspace(1)*`, is read as the opaque one.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString)]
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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StructType {
    pub name: Option<Name>,
    pub packed: bool,
    pub fields: Vec<Type>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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
    pub const HALF: Self = Self::Float(FloatType::Half);
    pub const BFLOAT: Self = Self::Float(FloatType::BFloat);
    pub const FLOAT: Self = Self::Float(FloatType::Float);
    pub const DOUBLE: Self = Self::Float(FloatType::Double);

    /// A struct with no name and natural padding.
    pub fn tuple(fields: Vec<Self>) -> Self {
        Self::Struct(Arc::new(StructType { name: None, packed: false, fields }))
    }

    /// The return type of a function with these results.
    pub fn of_results(mut results: Vec<Self>) -> Self {
        match results.len() {
            0 => Self::Void,
            1 => results.remove(0),
            _ => Self::tuple(results),
        }
    }

    /// Checks that a shim or an intrinsic can pass or return this type, and returns it without its struct names.
    pub fn passable(&self) -> Result<Self, String> {
        Ok(match self {
            Self::Void | Self::Int(..=128) | Self::Pointer(_) => self.clone(),
            Self::Float(float) if float.bits() <= 64 => self.clone(),
            Self::Vector(lanes @ ..=256, lane) => Self::Vector(*lanes, lane.passable()?.into()),
            Self::Struct(body) if !body.packed && !body.fields.is_empty() => {
                Self::tuple(body.fields.iter().map(Self::passable).collect::<Result<_, _>>()?)
            }
            _ => return Err(format!("a call cannot pass or return `{self}`")),
        })
    }

    /// Parses the whole of `text` as a [passable](Self::passable) type.
    pub fn parse_passable(text: &str) -> Option<Self> {
        let mut parser = Parser::new(text);
        let ty = parser.plain_type().ok()?;
        parser.finish().ok()?;
        ty.passable().ok()
    }

    /// Spells the type as the name of an overloaded intrinsic does.
    pub fn mangled(&self) -> String {
        match self {
            Self::Void => "isVoid".into(),
            &Self::BFLOAT => "bf16".into(),
            Self::Float(FloatType::PpcFp128) => "ppcf128".into(),
            Self::Float(float) => format!("f{}", float.bits()),
            Self::Pointer(space) => format!("p{space}"),
            Self::Vector(lanes, lane) => format!("v{lanes}{}", lane.mangled()),
            Self::Array(length, element) => format!("a{length}{}", element.mangled()),
            Self::Struct(body) => format!("sl_{}s", itertools::join(body.fields.iter().map(Self::mangled), "")),
            _ => self.to_string(),
        }
    }

    /// The fields of a struct. Any other type has none.
    pub fn fields(&self) -> &[Self] {
        if let Self::Struct(body) = self { &body.fields } else { &[] }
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

    /// Replaces the lane type of a vector. For any other type, returns `scalar`.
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

impl serde::Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Strips the overloaded types from an intrinsic's name, so that `sadd.sat.v2i16` becomes `sadd.sat`. The first word
/// with a digit in it starts the types.
pub fn without_types(name: &str) -> &str {
    let is_type = |part: &str| part.contains(|c: char| c.is_ascii_digit());
    let types = name.match_indices('.').find(|(dot, _)| name[dot + 1..].split('.').next().is_some_and(is_type));
    types.map_or(name, |(dot, _)| &name[..dot])
}
