//! Attributes of functions, calls, parameters and results.

use std::sync::Arc;

use super::{Name, Operand, Type};

/// With the members of each `#0` group in its place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(pub(super) Option<Arc<[Attribute]>>);

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: Name,
    pub argument: Argument,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// `noundef`
    None,
    /// `align 4`, `dereferenceable(16)`
    Int(u64),
    /// `byval(%T)`
    Type(Type),
    /// `range(i32 0, 1024)`: from the first up to the second, which may wrap.
    Range(Box<[Operand; 2]>),
    /// What else stands in parentheses, as written: `nofpclass(nan inf)`, `memory(argmem: read)`.
    Words(Name),
    /// `"key"="value"`, or `"key"` with an empty value.
    String(Name),
}

impl Attributes {
    pub fn iter(&self) -> impl Iterator<Item = &Attribute> {
        self.0.iter().flat_map(|list| list.iter())
    }

    pub fn get(&self, name: &str) -> Option<&Argument> {
        self.iter().find(|attribute| &*attribute.name == name).map(|attribute| &attribute.argument)
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn int(&self, name: &str) -> Option<u64> {
        match self.get(name)? {
            Argument::Int(value) => Some(*value),
            _ => None,
        }
    }

    pub fn ty(&self, name: &str) -> Option<&Type> {
        match self.get(name)? {
            Argument::Type(ty) => Some(ty),
            _ => None,
        }
    }

    /// The words in parentheses, or a string attribute's value.
    pub fn text(&self, name: &str) -> Option<&str> {
        match self.get(name)? {
            Argument::Words(text) | Argument::String(text) => Some(text),
            _ => None,
        }
    }
}

impl From<Vec<Attribute>> for Attributes {
    fn from(list: Vec<Attribute>) -> Self {
        Self((!list.is_empty()).then(|| list.into()))
    }
}
