//! Attributes of functions, calls, parameters and results.

use std::sync::Arc;

use super::{Name, Operand, Type};

/// A list of attributes, in which each group such as `#0` is replaced by its members.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attributes(pub(super) Option<Arc<[Attribute]>>);

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub name: Name,
    pub argument: Argument,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// The attribute has no argument, like `noundef`.
    None,
    /// A number, as in `align 4` or `dereferenceable(16)`.
    Int(u64),
    /// A type, as in `byval(%T)`.
    Type(Type),
    /// A half-open range that may wrap, as in `range(i32 0, 1024)`.
    Range(Box<[Operand; 2]>),
    /// Any other text in parentheses, as in `nofpclass(nan inf)` or `memory(argmem: read)`.
    Words(Name),
    /// The value of `"key"="value"`, which is empty for a bare `"key"`.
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
