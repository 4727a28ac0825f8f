//! Metadata, as a table of generic nodes.

use std::collections::HashMap;

use super::{Name, Operand};

#[derive(Clone, Debug, PartialEq)]
pub enum Metadata {
    Null,
    /// A reference such as `!7`, which [`MetadataTable::resolve`] follows.
    Reference(u32),
    /// A string, written `!"text"`, or `"text"` in a field.
    String(Name),
    /// A typed value, such as `i32 1` or `ptr @kernel`.
    Value(Operand),
    /// A tuple, written `!{...}`.
    Tuple(Vec<Metadata>),
    /// A specialised node, such as `!DILocation(line: 3, scope: !7)`. The fields of `!DIExpression` have empty names.
    Record {
        kind: Name,
        fields: Vec<(Name, Metadata)>,
    },
    /// A field's number, keyword or flags, as written.
    Word(Name),
}

/// The metadata attached to an instruction, a function or a variable. The key is the kind, such as `range`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attachments(pub Vec<(Name, Metadata)>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MetadataTable {
    pub nodes: HashMap<u32, Metadata>,
    /// The named metadata lists, such as `nvvm.annotations`.
    pub named: HashMap<Name, Vec<Metadata>>,
}

impl Attachments {
    pub fn get(&self, kind: &str) -> Option<&Metadata> {
        self.0.iter().find(|(name, _)| &**name == kind).map(|(_, node)| node)
    }
}

impl MetadataTable {
    /// Follows a reference to its node. Any other node is returned unchanged.
    pub fn resolve<'a>(&'a self, node: &'a Metadata) -> &'a Metadata {
        match node {
            Metadata::Reference(number) => self.nodes.get(number).unwrap_or(&Metadata::Null),
            _ => node,
        }
    }

    /// The members of a tuple. Any other node has none.
    pub fn members<'a>(&'a self, node: &'a Metadata) -> &'a [Metadata] {
        match self.resolve(node) {
            Metadata::Tuple(members) => members,
            _ => &[],
        }
    }

    /// The members of each tuple in a named list, such as `nvvm.annotations` or `llvm.module.flags`.
    pub fn rows<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [Metadata]> + use<'a> {
        self.named.get(name).into_iter().flatten().map(|row| self.members(row))
    }

    pub fn field<'a>(&'a self, node: &'a Metadata, name: &str) -> Option<&'a Metadata> {
        let Metadata::Record { fields, .. } = self.resolve(node) else { return None };
        fields.iter().find(|(field, _)| &**field == name).map(|(_, value)| self.resolve(value))
    }

    /// The file and line that a `!dbg` attachment gives.
    pub fn source_line<'a>(&'a self, attachments: &'a Attachments) -> Option<(&'a str, u32)> {
        let location = attachments.get("dbg")?;
        let Metadata::Word(line) = self.field(location, "line")? else { return None };
        let file = self.field(location, "file").or_else(|| self.field(self.field(location, "scope")?, "file"))?;
        let Metadata::String(file) = self.field(file, "filename")? else { return None };
        Some((file, line.parse().ok().filter(|line| *line > 0)?))
    }
}
