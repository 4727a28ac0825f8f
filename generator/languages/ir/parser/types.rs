//! Parses types.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use super::{Parser, Result};
use crate::languages::ir::{FloatType, FunctionType, Item, Kind, Lexer, Name, StructType, Token, Type};

/// The widest integer that LLVM allows, in bits.
const MAX_WIDTH: u32 = 1 << 23;

/// A module's `%name = type` lines. Each is read when it is first used, since one may use a later one.
#[derive(Default)]
pub struct NamedTypes<'a> {
    definitions: HashMap<Cow<'a, str>, Definition<'a>>,
    /// The greatest depth reached. A named type counts with its whole height wherever it is used.
    pub deepest: usize,
}

#[derive(Clone)]
enum Definition<'a> {
    Unread(Lexer<'a>),
    Reading,
    Read(Result<Type>, usize),
}

impl<'a> NamedTypes<'a> {
    pub fn add(&mut self, item: &Item<'a>) {
        let mut tokens = item.tokens();
        self.definitions.insert(tokens.token().name(), Definition::Unread(tokens));
    }
}

impl<'a> Parser<'a> {
    fn primitive(&self, word: &str) -> Option<Type> {
        Some(match word {
            "void" => Type::Void,
            "ptr" => Type::Pointer(0),
            "label" => Type::Label,
            "metadata" => Type::Metadata,
            "token" => Type::Token,
            "x86_amx" | "x86_mmx" => Type::Opaque(word.into()),
            "bfloat" => Type::Float(FloatType::BFloat),
            _ => match word.strip_prefix(|letter| letter == 'i' || (letter == 'b' && self.reads_byte_types)) {
                Some(width) => Type::Int(width.parse().ok().filter(|width| (1..=MAX_WIDTH).contains(width))?),
                None => Type::Float(word.parse().ok()?),
            },
        })
    }

    pub(super) fn at_type(&self) -> bool {
        match self.token.kind {
            Kind::Word => self.at("target") || self.primitive(self.token.text).is_some(),
            kind => kind == Kind::Local || self.token.nesting() > 0 && !self.at("("),
        }
    }

    pub fn ty(&mut self) -> Result<Type> {
        let (mut ty, mut is_function) = (self.nested(Self::plain_type)?, false);
        loop {
            match self.token.text {
                "*" | "addrspace" => {
                    (ty, is_function) = (Type::Pointer(self.address_space()?), false);
                    self.expect("*")?;
                }
                "(" if !is_function => {
                    let (parameters, variadic) = self.nested(|parser| parser.parameter_list(Self::ty))?;
                    let function = FunctionType { result: ty, parameters, variadic };
                    (ty, is_function) = (Type::Function(Arc::new(function)), true);
                }
                _ => return Ok(ty),
            }
        }
    }

    /// Parses a type that a register or memory can hold.
    pub(super) fn value_type(&mut self) -> Result<Type> {
        let start = self.token.span;
        match self.ty()? {
            ty @ (Type::Void | Type::Label | Type::Function(_)) => {
                Err(start.to(self.previous).error(format!("no value has the type `{ty}`")))
            }
            ty => Ok(ty),
        }
    }

    /// Parses parameters in parentheses, and also returns whether they end in `...`.
    pub(super) fn parameter_list<T>(
        &mut self,
        mut parameter: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<(Vec<T>, bool)> {
        let entries = self.list("(", ")", |parser| {
            let is_ellipsis = parser.at("...") && parser.peek_second().text == ")" && parser.eat("...");
            if is_ellipsis { Ok(None) } else { parameter(parser).map(Some) }
        })?;
        let variadic = entries.last().is_some_and(Option::is_none);
        Ok((entries.into_iter().flatten().collect(), variadic))
    }

    /// Parses an optional `addrspace(N)`. The default is 0.
    pub(super) fn address_space(&mut self) -> Result<u32> {
        if self.eat("addrspace") { self.parenthesised(|parser| parser.parsed("an address space")) } else { Ok(0) }
    }

    /// Parses a type, and leaves any `*` or parameter list that follows it.
    pub fn plain_type(&mut self) -> Result<Type> {
        match self.token.text {
            "{" => self.struct_type(None),
            "<" if self.peek_second().text == "{" => self.struct_type(None),
            "<" => {
                let start = self.token.span;
                match self.sequence_type(">")? {
                    (lanes @ 1.., lane @ (Type::Int(_) | Type::Float(_) | Type::Pointer(_))) => {
                        Ok(Type::Vector(lanes, Arc::new(lane)))
                    }
                    _ => Err(start.to(self.previous).error("a vector holds one or more integers, floats or pointers")),
                }
            }
            "[" => self.sequence_type("]").map(|(length, element)| Type::Array(length, Arc::new(element))),
            "target" => {
                self.advance();
                Ok(Type::Opaque(format!("target({})", self.skip_parentheses()?).into()))
            }
            _ if self.token.kind == Kind::Local => {
                let name = self.advance();
                // What a typed pointer points to is dropped, and may be the very type that is being read.
                if self.at("*") || self.at("addrspace") { Ok(Type::Void) } else { self.named_type(name) }
            }
            word => {
                let ty = self.primitive(word).ok_or_else(|| self.expected("a type"))?;
                self.advance();
                if ty == Type::Pointer(0) { self.address_space().map(Type::Pointer) } else { Ok(ty) }
            }
        }
    }

    fn sequence_type<N: std::str::FromStr>(&mut self, close: &str) -> Result<(N, Type)> {
        self.advance();
        let length = self.parsed("a length")?;
        self.expect("x")?;
        let element = self.value_type()?;
        self.expect(close).map(|()| (length, element))
    }

    fn struct_type(&mut self, name: Option<Name>) -> Result<Type> {
        let packed = self.eat("<");
        let fields = self.list("{", "}", Self::value_type)?;
        if packed {
            self.expect(">")?;
        }
        Ok(Type::Struct(Arc::new(StructType { name, packed, fields })))
    }

    fn named_type(&mut self, token: Token<'a>) -> Result<Type> {
        let name = token.name();
        let tokens = match self.named_types.definitions.get(&name).cloned() {
            None => return Err(token.span.error(format!("expected a type, found `{}`", token.text))),
            Some(Definition::Reading) => return Err(token.span.error(format!("`{}` contains itself", token.text))),
            Some(Definition::Read(ty, height)) => return self.reach(self.depth + height).and(ty),
            Some(Definition::Unread(tokens)) => tokens,
        };
        self.named_types.definitions.insert(name.clone(), Definition::Reading);
        let outer = (self.lexer.clone(), self.token, self.previous);
        let deepest = std::mem::replace(&mut self.named_types.deepest, self.depth);
        self.switch_to(tokens);
        let ty = self.type_definition(&name);
        (self.lexer, self.token, self.previous) = outer;
        let height = self.named_types.deepest - self.depth;
        self.named_types.deepest = self.named_types.deepest.max(deepest);
        self.named_types.definitions.insert(name, Definition::Read(ty.clone(), height));
        ty
    }

    fn type_definition(&mut self, name: &str) -> Result<Type> {
        self.expect("=")?;
        self.expect("type")?;
        match (self.token.text, self.peek_second().text) {
            ("opaque", _) => Ok(Type::Opaque(format!("%{}", crate::languages::ir::quoted(name)).into())),
            ("{", _) | ("<", "{") => self.struct_type(Some(name.into())),
            _ => self.ty(),
        }
    }
}
