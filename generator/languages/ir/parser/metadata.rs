//! Parses metadata nodes and attachments.

use super::{Parser, Result};
use crate::languages::ir::{Attachments, Kind, Metadata, MetadataTable, Name, Token};

fn number(token: Token) -> Result<u32> {
    token.name().parse().map_err(|_| token.span.error("this number is too large"))
}

impl Parser<'_> {
    /// Parses `!7 = ...` or `!name = !{...}` into the table.
    pub(super) fn metadata_definition(&mut self, table: &mut MetadataTable) -> Result<()> {
        let name = self.advance();
        self.expect("=")?;
        match (name.kind, self.metadata()?) {
            (Kind::MetadataId, node) => drop(table.nodes.insert(number(name)?, node)),
            (_, Metadata::Tuple(rows)) => table.named.entry(name.name().into()).or_default().extend(rows),
            _ => return Err(name.span.error("named metadata is a list of nodes")),
        }
        Ok(())
    }

    /// Adds one `!kind !node`.
    pub(super) fn attachment(&mut self, attachments: &mut Attachments) -> Result<()> {
        let kind = self.take(Kind::MetadataName, "a metadata attachment, such as `!range`")?.name().into();
        if !self.token.text.starts_with('!') {
            return Err(self.expected("a metadata node"));
        }
        attachments.0.push((kind, self.metadata()?));
        Ok(())
    }

    pub(super) fn metadata(&mut self) -> Result<Metadata> {
        self.eat("distinct");
        self.nested(|parser| match parser.token.kind {
            Kind::MetadataId => number(parser.advance()).map(Metadata::Reference),
            Kind::MetadataName => {
                let kind = parser.advance().name().into();
                Ok(Metadata::Record { kind, fields: parser.list("(", ")", Self::field)? })
            }
            _ if parser.at("null") => parser.expect("null").map(|()| Metadata::Null),
            _ if parser.at("!") => parser.expect("!").and_then(|()| parser.string_or_tuple()),
            _ => parser.typed().map(Metadata::Value),
        })
    }

    fn string_or_tuple(&mut self) -> Result<Metadata> {
        match self.token.kind {
            Kind::String => Ok(Metadata::String(self.advance().name().into())),
            _ => self.list("{", "}", Self::metadata).map(Metadata::Tuple),
        }
    }

    fn field(&mut self) -> Result<(Name, Metadata)> {
        let name = if self.token.kind == Kind::Label { self.advance().name() } else { "".into() };
        let value = match self.token.kind {
            _ if self.token.kind == Kind::String || name == "operands" => self.string_or_tuple()?,
            Kind::Word | Kind::Integer if !self.at("null") && !self.at("distinct") && !self.at_type() => {
                let start = self.advance().span;
                while self.eat("|") {
                    self.advance();
                }
                Metadata::Word(self.source[start.to(self.previous).range()].into())
            }
            _ => self.metadata()?,
        };
        Ok((name.into(), value))
    }
}
