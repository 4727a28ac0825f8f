//! Parses instructions, and the constant expressions that are written like them.

use strum::{EnumIter, EnumString, IntoEnumIterator, IntoStaticStr, VariantNames};

use super::{Parser, Result};
use crate::base::text::suggestion;
use crate::languages::ir::{
    Attachments, BinaryOp, CastOp, Flags, Instruction, IrError, Kind, Op, Operand, Type, Value,
};

/// The opcodes other than those of [`BinaryOp`] and [`CastOp`]. Those before `Freeze` can be constants, and those after it are
/// statements.
#[derive(Clone, Copy, PartialEq, PartialOrd, EnumIter, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Opcode {
    FNeg,
    ICmp,
    FCmp,
    Select,
    ExtractElement,
    InsertElement,
    ShuffleVector,
    GetElementPtr,
    ExtractValue,
    InsertValue,
    Freeze,
    Phi,
    Alloca,
    Load,
    Store,
    AtomicRmw,
    CmpXchg,
    Fence,
    #[strum(serialize = "va_arg")]
    VaArg,
    Call,
    Ret,
    Br,
    Switch,
    Unreachable,
}

const TAIL_MARKERS: [&str; 3] = ["tail", "musttail", "notail"];

/// These opcodes are valid LLVM, but the NVPTX back end cannot compile them.
const UNSUPPORTED: [&str; 10] = [
    "invoke",
    "callbr",
    "indirectbr",
    "resume",
    "landingpad",
    "catchswitch",
    "catchpad",
    "catchret",
    "cleanuppad",
    "cleanupret",
];

impl Parser<'_> {
    pub(super) fn at_opcode(&self) -> bool {
        let word = self.token.text;
        word.parse::<Opcode>().is_ok()
            || word.parse::<BinaryOp>().is_ok()
            || word.parse::<CastOp>().is_ok()
            || TAIL_MARKERS.contains(&word)
    }

    /// Parses an instruction after its optional `%name =`.
    pub(super) fn instruction(&mut self) -> Result<Instruction> {
        let mut instruction = self.operation(false)?;
        while self.eat(",") {
            self.attachment(&mut instruction.metadata)?;
        }
        instruction.span = instruction.span.to(self.previous);
        Ok(instruction)
    }

    pub(super) fn expression(&mut self) -> Result<Instruction> {
        self.operation(true)
    }

    /// Parses an opcode and its operands. A constant expression has them in parentheses, and repeats the second's type.
    fn operation(&mut self, is_constant: bool) -> Result<Instruction> {
        let start = self.token.span;
        let mut flags = if TAIL_MARKERS.contains(&self.token.text) { self.flags() } else { Flags::default() };
        if !self.at_opcode() {
            return Err(self.unknown_opcode());
        }
        let word = self.advance().text;
        let is_atomic = matches!(word, "load" | "store") && self.eat("atomic");
        flags = flags.union(self.flags());
        if is_constant && self.eat("inrange") {
            self.skip_parentheses()?;
        }
        let open = |parser: &mut Self| if is_constant { parser.expect("(") } else { Ok(()) };
        let (op, ty) = if let Ok(op) = word.parse() {
            open(self)?;
            let (left, right) = self.pair(is_constant)?;
            let ty = left.ty.clone();
            (Op::Binary(op, left, right), ty)
        } else if let Ok(op) = word.parse() {
            open(self)?;
            let value = self.typed()?;
            self.expect("to")?;
            (Op::Cast(op, value), self.value_type()?)
        } else {
            match word.parse().map_err(|_| self.previous.error("expected `call`"))? {
                Opcode::ICmp => {
                    let predicate = self.parsed("a predicate, such as `eq` or `ult`")?;
                    open(self)?;
                    self.comparison(is_constant, |left, right| Op::ICmp(predicate, left, right))?
                }
                Opcode::FCmp => {
                    let predicate = self.parsed("a predicate, such as `oeq` or `ult`")?;
                    open(self)?;
                    self.comparison(is_constant, |left, right| Op::FCmp(predicate, left, right))?
                }
                opcode if is_constant && opcode >= Opcode::Freeze => {
                    return Err(start.error(format!("`{word}` cannot be a constant")));
                }
                opcode if opcode <= Opcode::Freeze => open(self).and_then(|()| self.computation(opcode))?,
                opcode => self.statement(opcode, is_atomic)?,
            }
        };
        if is_constant {
            self.expect(")")?;
        }
        Ok(Instruction { result: None, ty, op, flags, metadata: Attachments::default(), span: start.to(self.previous) })
    }

    fn unknown_opcode(&self) -> IrError {
        let word = self.token.text;
        if self.token.kind != Kind::Word {
            return self.expected("one instruction or a label");
        } else if UNSUPPORTED.contains(&word) {
            return self.token.span.error(format!("`{word}` is not supported on a GPU"));
        }
        let known = BinaryOp::VARIANTS.iter().chain(CastOp::VARIANTS).copied().chain(Opcode::iter().map(Into::into));
        self.token.span.error(format!("unknown instruction `{word}`{}", suggestion(word, known)))
    }

    fn flags(&mut self) -> Flags {
        let mut flags = Flags::default();
        loop {
            let next = match self.token.text.parse() {
                // Only a fast-math flag may repeat.
                Ok(flag) if !flags.without(Flags::FAST).has(flag) => Flags::of(&[flag]),
                Err(_) if self.at("fast") => Flags::FAST,
                _ => return flags,
            };
            flags = flags.union(next);
            self.advance();
        }
    }

    fn pair(&mut self, is_constant: bool) -> Result<(Operand, Operand)> {
        let left = self.typed()?;
        self.expect(",")?;
        let right = if is_constant { self.typed()? } else { self.operand(left.ty.clone())? };
        right.require(&left.ty).map(|()| (left, right))
    }

    fn comparison(&mut self, is_constant: bool, op: impl FnOnce(Operand, Operand) -> Op) -> Result<(Op, Type)> {
        let (left, right) = self.pair(is_constant)?;
        let ty = left.ty.with_scalar(Type::BOOL);
        Ok((op(left, right), ty))
    }

    /// Takes a comma if more operands follow it, and returns whether it did.
    pub(super) fn eat_comma(&mut self) -> bool {
        self.at(",") && self.peek_second().kind != Kind::MetadataName && self.eat(",")
    }

    fn computation(&mut self, opcode: Opcode) -> Result<(Op, Type)> {
        if opcode == Opcode::GetElementPtr {
            let (element, base, mut indices) = (self.value_type()?, self.next_typed()?, Vec::new());
            while self.eat_comma() {
                self.eat("inrange");
                indices.push(self.typed()?);
            }
            let shape = indices.iter().find(|index| index.ty.lanes().is_some()).unwrap_or(&base);
            let ty = shape.ty.with_scalar(base.ty.scalar().clone());
            return Ok((Op::GetElementPtr { element, base, indices }, ty));
        }
        let first = self.typed()?;
        let ty = first.ty.clone();
        Ok(match opcode {
            Opcode::FNeg => (Op::FNeg(first), ty),
            Opcode::Select => {
                let (then, otherwise) = (self.next_typed()?, self.next_typed()?);
                let ty = then.ty.clone();
                (Op::Select { condition: first, then, otherwise }, ty)
            }
            Opcode::ExtractElement => {
                (Op::ExtractElement { vector: first, index: self.next_typed()? }, ty.scalar().clone())
            }
            Opcode::InsertElement => {
                (Op::InsertElement { vector: first, element: self.next_typed()?, index: self.next_typed()? }, ty)
            }
            Opcode::ShuffleVector => {
                let (right, mask) = (self.next_typed()?, self.next_typed()?);
                let ty = mask.ty.with_scalar(ty.scalar().clone());
                let lanes =
                    shuffle_mask(&mask).ok_or_else(|| mask.span.error("a mask is a constant vector of `i32`"))?;
                (Op::ShuffleVector { left: first, right, mask: lanes }, ty)
            }
            Opcode::ExtractValue => {
                let (indices, member) = self.member_path(&first)?;
                (Op::ExtractValue { aggregate: first, indices }, member)
            }
            Opcode::InsertValue => {
                let (element, (indices, member)) = (self.next_typed()?, self.member_path(&first)?);
                element.require(&member)?;
                (Op::InsertValue { aggregate: first, element, indices }, ty)
            }
            _ => (Op::Freeze(first), ty),
        })
    }

    /// Parses the indices into an aggregate, and returns them with the type that they lead to.
    fn member_path(&mut self, aggregate: &Operand) -> Result<(Vec<u32>, Type)> {
        let (mut indices, mut ty) = (Vec::new(), &aggregate.ty);
        self.expect(",")?;
        while indices.is_empty() || self.eat_comma() {
            let index: u32 = self.parsed("an index")?;
            let member = if ty.lanes().is_none() { ty.member(index.into()) } else { None };
            ty = member.ok_or_else(|| self.previous.error(format!("`{ty}` has no field {index}")))?;
            indices.push(index);
        }
        Ok((indices, ty.clone()))
    }
}

fn shuffle_mask(mask: &Operand) -> Option<Vec<Option<u32>>> {
    /// The lanes are limited because a mask such as `zeroinitializer` is expanded lane by lane.
    const LANE_LIMIT: u32 = 1 << 16;
    let lanes = mask.ty.lanes().filter(|lanes| *lanes <= LANE_LIMIT && *mask.ty.scalar() == Type::Int(32))?;
    let lane = |value: &Value| match value {
        Value::Undef | Value::Poison => Some(None),
        Value::Zero => Some(Some(0)),
        Value::Int(index) => Some(Some(*index as u32)),
        _ => None,
    };
    match &mask.value {
        Value::Aggregate(members) => members.iter().map(|member| lane(&member.value)).collect(),
        Value::Splat(member) => Some(vec![lane(&member.value)?; lanes as usize]),
        whole => Some(vec![lane(whole)?; lanes as usize]),
    }
}
