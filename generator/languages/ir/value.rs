//! Operands: locals, globals and constants.

use super::{Instruction, IrError, Metadata, Name, Span, Type, to_double};

/// An index into [`Body::locals`](super::Body::locals). The parameters come first.
pub type LocalId = usize;

/// An index into [`Body::blocks`](super::Body::blocks). The entry block is 0.
pub type BlockId = usize;

/// A value with the type that it is used at.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand {
    pub ty: Type,
    pub value: Value,
    /// The span of the value, without its type.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Local(LocalId),
    /// The address of a function, a variable or an alias.
    Global(Name),
    /// An integer of up to 128 bits, zero-extended. `true` is 1.
    Int(u128),
    /// An integer of more than 128 bits, zero-extended, least significant word first.
    WideInt(Vec<u64>),
    /// A float's bits, in the operand's own format.
    Float(u128),
    Null,
    Undef,
    Poison,
    /// `zeroinitializer`, or the token `none`.
    Zero,
    Splat(Box<Operand>),
    /// A byte array, written `c"..."`.
    Bytes(Vec<u8>),
    /// The members of a vector, an array or a struct.
    Aggregate(Vec<Operand>),
    /// A constant expression, as the instruction that computes it.
    Expression(Box<Instruction>),
    /// Inline assembly, which occurs only as a callee.
    Asm(Box<InlineAsm>),
    /// Metadata, which occurs only as an argument of an intrinsic.
    Metadata(Box<Metadata>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct InlineAsm {
    /// The assembly text, with LLVM's `\0A` escapes decoded. `$0` and `$$` are as written.
    pub template: String,
    pub constraints: String,
    pub side_effects: bool,
}

/// Rewrites the `$0`, `${0}` and `$$` of inline assembly, and has `escape` write the text between them.
pub fn replace_asm_operands(
    code: &str,
    operand: impl Fn(usize) -> Option<String>,
    escape: impl Fn(&str) -> String,
) -> Result<String, String> {
    let (mut template, mut rest) = (String::new(), code);
    while let Some((before, after)) = rest.split_once('$') {
        template += &escape(before);
        if let Some(after) = after.strip_prefix('$') {
            template.push('$');
            rest = after;
            continue;
        }
        let (number, after) = match after.strip_prefix('{').and_then(|inner| inner.split_once('}')) {
            Some(parts) => parts,
            None => after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())),
        };
        let written = number.parse().ok().and_then(&operand);
        template += &written.ok_or_else(|| format!("there is no operand for `${number}` in `{code}`"))?;
        rest = after;
    }
    Ok(template + &escape(rest))
}

impl From<Instruction> for Operand {
    fn from(expression: Instruction) -> Self {
        Self { ty: expression.ty.clone(), span: expression.span, value: Value::Expression(Box::new(expression)) }
    }
}

impl Operand {
    pub(super) fn require(&self, ty: &Type) -> Result<(), IrError> {
        if self.ty == *ty { Ok(()) } else { Err(self.span.error(format!("this is `{}`, but must be `{ty}`", self.ty))) }
    }

    pub fn local(&self) -> Option<LocalId> {
        match self.value {
            Value::Local(local) => Some(local),
            _ => None,
        }
    }

    /// The members of a constant vector, array or struct, however it is written. There may be very many.
    pub fn members(&self) -> Option<Vec<Self>> {
        let types = (0..self.ty.member_count()?).filter_map(|index| self.ty.member(index));
        let member = |ty: &Type, value| Self { ty: ty.clone(), value, span: self.span };
        Some(match &self.value {
            Value::Aggregate(members) => members.clone(),
            Value::Splat(lane) => types.map(|_| (**lane).clone()).collect(),
            Value::Bytes(bytes) => types.zip(bytes).map(|(ty, byte)| member(ty, Value::Int((*byte).into()))).collect(),
            Value::Zero | Value::Undef | Value::Poison => types.map(|ty| member(ty, self.value.clone())).collect(),
            _ => return None,
        })
    }

    /// The lane that this index selects, if it is a constant within `vector`.
    pub fn lane_of(&self, vector: &Type) -> Option<usize> {
        let Value::Int(index) = self.value else { return None };
        (index < vector.lanes()?.into()).then_some(index as usize)
    }

    /// Whether LLVM 15 to 22 read `spelling` as this float. They refuse a decimal that the type cannot hold exactly.
    pub fn is_portable_float(&self, spelling: &str) -> bool {
        let (Value::Float(bits), Type::Float(ty)) = (&self.value, &self.ty) else { return false };
        let is_exact = |number: f64| spelling.contains('.') && to_double(*bits, *ty) == Some(number);
        spelling.parse().map_or(spelling.starts_with("0x") && !spelling.contains('.'), is_exact)
    }

    /// The bits of a constant number or vector, with the first lane in the lowest bits. `undef` counts as zero.
    pub fn constant_bits(&self) -> Option<u128> {
        match self.value {
            Value::Int(bits) | Value::Float(bits) => Some(bits),
            Value::Zero | Value::Undef | Value::Poison => Some(0),
            _ => {
                let width = self.ty.scalar().bits()?;
                let lanes = self.members()?.into_iter().zip(0..);
                lanes.map(|(lane, index)| Some(lane.constant_bits()? << (index * width))).sum()
            }
        }
    }

    /// The value of an integer constant, zero-extended.
    pub fn unsigned(&self) -> Option<u128> {
        match (&self.value, &self.ty) {
            (Value::Int(bits), _) => Some(*bits),
            (Value::Zero, Type::Int(_)) => Some(0),
            _ => None,
        }
    }

    /// The value of an integer constant, sign-extended.
    pub fn signed(&self) -> Option<i128> {
        let Type::Int(width @ 1..=128) = self.ty else { return None };
        Some(((self.unsigned()? << (128 - width)) as i128) >> (128 - width))
    }
}
