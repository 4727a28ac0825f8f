//! Parses attributes. LLVM adds some in every release, so any word that can be nothing else is read as one.

use super::value::CONSTANT_WORDS;
use super::{Parser, Result};
use crate::languages::ir::{Argument, Attribute, Attributes, Kind, Name};

const TYPE_ATTRIBUTES: [&str; 6] = ["byval", "byref", "sret", "elementtype", "inalloca", "preallocated"];

/// The keywords that may follow a function's attributes.
const FUNCTION_OPTIONS: [&str; 7] = ["section", "partition", "comdat", "gc", "prefix", "prologue", "personality"];

const CONVENTION_PREFIXES: [&str; 5] = ["ptx_", "spir_", "amdgpu_", "aarch64_", "riscv_"];

impl Parser<'_> {
    /// Parses the attributes of a parameter, an argument or a result, which end at a value or a type.
    pub fn attributes(&mut self) -> Result<Attributes> {
        self.attributes_until(|parser| parser.at("addrspace") || CONSTANT_WORDS.contains(&parser.token.text))
    }

    /// Parses the attributes of a function or a call. A word that starts a line belongs to whatever comes next.
    pub(super) fn function_attributes(&mut self) -> Result<Attributes> {
        self.attributes_until(|parser| parser.token.starts_line || FUNCTION_OPTIONS.contains(&parser.token.text))
    }

    fn attributes_until(&mut self, is_last_word: impl Fn(&Self) -> bool) -> Result<Attributes> {
        let (mut own, mut groups) = (Vec::new(), Vec::new());
        loop {
            match self.token.kind {
                // LLVM treats a group that is never defined as empty.
                Kind::AttributeGroup => {
                    let name = self.advance().text;
                    groups.extend(self.groups.get(name).cloned());
                }
                Kind::Word if self.at_type() || self.at_opcode() || is_last_word(self) => break,
                Kind::Word | Kind::String => own.push(self.attribute()?),
                _ => break,
            }
        }
        if own.is_empty() && groups.len() <= 1 {
            return Ok(groups.pop().unwrap_or_default());
        }
        own.extend(groups.iter().flat_map(Attributes::iter).cloned());
        Ok(own.into())
    }

    fn attribute(&mut self) -> Result<Attribute> {
        let token = self.advance();
        let argument = match (token.text, self.token.text) {
            _ if token.kind == Kind::String => {
                Argument::String(if self.eat("=") { self.string()?.into() } else { "".into() })
            }
            (_, "=") => self.expect("=").and_then(|()| self.parsed("a number")).map(Argument::Int)?,
            ("range", "(") => self.parenthesised(|parser| {
                let start = parser.typed()?;
                parser.expect(",")?;
                let end = parser.operand(start.ty.clone())?;
                Ok(Argument::Range(Box::new([start, end])))
            })?,
            (name, "(") if TYPE_ATTRIBUTES.contains(&name) => Argument::Type(self.parenthesised(Self::ty)?),
            (_, "(") => {
                let inner = self.skip_parentheses()?;
                inner.parse().map_or_else(|_| Argument::Words(inner.into()), Argument::Int)
            }
            ("align", _) => Argument::Int(self.parsed("an alignment")?),
            _ => Argument::None,
        };
        Ok(Attribute { name: token.name().into(), argument })
    }

    /// Parses `attributes #0 = { ... }`.
    pub(super) fn attribute_group(&mut self) -> Result<()> {
        self.expect("attributes")?;
        let name = self.take(Kind::AttributeGroup, "a group, such as `#0`")?.text;
        self.expect("=")?;
        self.expect("{")?;
        let attributes = self.attributes_until(|_| false)?;
        self.groups.insert(name, attributes);
        self.expect("}")
    }

    pub(super) fn convention(&mut self) -> Result<Option<Name>> {
        let word = if self.token.kind == Kind::Word { self.token.text } else { "" };
        let number = match word.strip_prefix("cc") {
            Some("") => self.expect("cc").and_then(|()| self.parsed::<u32>("a calling convention"))?,
            Some("c") => self.expect("ccc").map(|()| 0)?,
            Some(digits) => {
                let number = digits.parse().map_err(|_| self.expected("a calling convention"))?;
                self.advance();
                number
            }
            None if word.ends_with("cc") || CONVENTION_PREFIXES.iter().any(|prefix| word.starts_with(prefix)) => {
                return Ok(Some(self.advance().text.into()));
            }
            None => 0,
        };
        Ok(match number {
            0 => None,
            71 => Some("ptx_kernel".into()),
            72 => Some("ptx_device".into()),
            _ => Some(format!("cc {number}").into()),
        })
    }
}
