//! Parses operands and constants.

use super::{Parser, Result};
use crate::languages::ir::{Kind, Operand, Type, Value, literal};

/// The words that start a constant, other than an expression's opcode.
pub const CONSTANT_WORDS: [&str; 11] = [
    "true",
    "false",
    "null",
    "undef",
    "poison",
    "zeroinitializer",
    "none",
    "splat",
    "blockaddress",
    "no_cfi",
    "dso_local_equivalent",
];

impl Parser<'_> {
    /// Parses a type and a value.
    pub fn typed(&mut self) -> Result<Operand> {
        let ty = self.value_type()?;
        self.operand(ty)
    }

    /// Parses a comma, a type and a value.
    pub(super) fn next_typed(&mut self) -> Result<Operand> {
        self.expect(",")?;
        self.typed()
    }

    /// Parses a value whose type is already known.
    pub fn operand(&mut self, ty: Type) -> Result<Operand> {
        let start = self.token.span;
        let value = match self.token.kind {
            _ if ty == Type::Metadata => Value::Metadata(Box::new(self.metadata()?)),
            Kind::Local => Value::Local(self.use_local()?),
            _ => self.constant(&ty)?,
        };
        Ok(Operand { ty, value, span: start.to(self.previous) })
    }

    fn constant(&mut self, ty: &Type) -> Result<Value> {
        let token = self.token;
        let simple = match (token.kind, token.text, ty) {
            (Kind::Integer, text, Type::Int(width)) => literal::integer(text, *width),
            (Kind::Float, text, Type::Float(float)) => literal::float(text, *float).map(Value::Float),
            (Kind::Global, _, Type::Pointer(_)) => Some(Value::Global(token.name().into())),
            (Kind::Bytes, _, Type::Array(length, element)) if **element == Type::Int(8) => {
                Some(token.bytes()).filter(|bytes| bytes.len() as u64 == *length).map(|it| Value::Bytes(it.into()))
            }
            (_, "true" | "false", Type::Int(1)) => Some(Value::Int((token.text == "true").into())),
            (_, "null", Type::Pointer(_)) => Some(Value::Null),
            (_, "undef", _) => Some(Value::Undef),
            (_, "poison", _) => Some(Value::Poison),
            (_, "zeroinitializer", _) | (_, "none", Type::Token) => Some(Value::Zero),
            (Kind::Word | Kind::Punctuation, ..) => return self.without_locals(|parser| parser.compound(ty)),
            _ => None,
        };
        let value = simple.ok_or_else(|| self.expected(&format!("a value of type `{ty}`")))?;
        self.advance();
        Ok(value)
    }

    fn without_locals(&mut self, inner: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        let scope = self.scope.take();
        let value = self.nested(inner);
        self.scope = scope;
        value
    }

    fn compound(&mut self, ty: &Type) -> Result<Value> {
        let start = self.token.span;
        let members = match (self.token.text, ty) {
            ("[", Type::Array(..)) => self.list("[", "]", Self::typed)?,
            ("<", Type::Vector(..)) => self.list("<", ">", Self::typed)?,
            ("{", Type::Struct(body)) if !body.packed => self.list("{", "}", Self::typed)?,
            ("<", Type::Struct(body)) if body.packed => {
                self.advance();
                let members = self.list("{", "}", Self::typed)?;
                self.expect(">").map(|()| members)?
            }
            ("splat", Type::Vector(_, lane)) => {
                self.advance();
                let member = self.parenthesised(Self::typed)?;
                return member.require(lane).map(|()| Value::Splat(Box::new(member)));
            }
            ("no_cfi" | "dso_local_equivalent", _) => {
                self.advance();
                return self.constant(ty);
            }
            _ if self.at_opcode() => {
                let expression = self.expression()?;
                if expression.ty != *ty {
                    return Err(expression.span.error(format!("this is `{}`, but must be `{ty}`", expression.ty)));
                }
                return Ok(Value::Expression(Box::new(expression)));
            }
            _ => return Err(self.expected(&format!("a value of type `{ty}`"))),
        };
        if ty.member_count() != Some(members.len() as u64) {
            return Err(start.to(self.previous).error(format!("this has the wrong number of members for `{ty}`")));
        }
        let expected = (0..).map_while(|index| ty.member(index));
        members.iter().zip(expected).try_for_each(|(member, expected)| member.require(expected))?;
        Ok(Value::Aggregate(members))
    }
}
