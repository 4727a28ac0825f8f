//! Decodes the common instructions on scalars of up to 64 bits, so that their types, constants and attributes are
//! looked at only once. [`quick`](super::quick) executes them.

use super::constant::Scope;
use super::float_operations::FloatMode;
use super::pointer::space_of;
use super::{Promises, intrinsic};
use crate::execution::machine::Space;
use crate::languages::ir::{
    self, BinaryOp, BlockId, CastOp, Flag, Flags, FloatPredicate, FloatType, IntPredicate, LocalId,
};
use crate::languages::ir::{Block, Function, Instruction, Op, Operand, Type};
use std::cell::Cell;

#[derive(Clone, Copy)]
pub enum Source {
    Local(LocalId),
    Constant(u64),
}

pub struct DecodedBlock {
    /// The decoded step of each instruction.
    pub steps: Box<[Step]>,
    pub phi_count: usize,
    /// For each predecessor whose incoming values all fit a word: the phis, each with its value.
    pub edges: Box<[(BlockId, Moves)]>,
    /// The number of the last thread that has reported reaching this block.
    pub reached_by: Cell<u64>,
    /// The number of the last thread that has returned from this block.
    pub returned_from_by: Cell<u64>,
}

type Moves = Box<[(LocalId, Source)]>;

pub struct Step {
    pub kind: Kind,
    pub result: Option<LocalId>,
    /// The promises that the result, or the returned value, must keep.
    pub promises: Box<[Promises]>,
}

/// A scalar in memory.
pub struct Slot {
    pub pointer: Source,
    pub space: Option<Space>,
    pub size: usize,
    pub align: u64,
}

/// What one index adds to an address.
pub struct Term {
    pub index: Source,
    pub width: u32,
    pub stride: i64,
}

pub enum Kind {
    /// The instruction is left to the general evaluator.
    General,
    Nothing,
    Binary {
        op: BinaryOp,
        flags: Flags,
        width: u32,
        operands: [Source; 2],
    },
    Compare {
        predicate: IntPredicate,
        flags: Flags,
        width: u32,
        operands: [Source; 2],
    },
    Resize {
        is_signed: bool,
        flags: Flags,
        from: u32,
        to: u32,
        operand: Source,
    },
    Float {
        op: BinaryOp,
        format: FloatType,
        flags: Flags,
        operands: [Source; 2],
    },
    ToFloat {
        is_signed: bool,
        flags: Flags,
        width: u32,
        format: FloatType,
        operand: Source,
    },
    FloatCompare {
        predicate: FloatPredicate,
        format: FloatType,
        operands: [Source; 2],
    },
    Select {
        is_float: bool,
        condition: Source,
        choices: [Source; 2],
    },
    Intrinsic {
        name: Box<str>,
        width: u32,
        result_width: u32,
        operands: Box<[Source]>,
    },
    Offset {
        base: Source,
        space: Option<Space>,
        is_unsigned: bool,
        terms: Box<[Term]>,
    },
    Cast {
        pointer: Source,
        from: Option<Space>,
        to: Option<Space>,
    },
    Alloca {
        size: u64,
        align: u64,
        space: Option<Space>,
    },
    Lifetime {
        pointer: Source,
        space: Option<Space>,
        is_start: bool,
    },
    Load(Slot),
    Store(Slot, Source),
    Jump(BlockId),
    Branch {
        condition: Source,
        then: BlockId,
        otherwise: BlockId,
    },
    Call {
        callee: usize,
        arguments: Box<[(Source, Box<[Promises]>)]>,
    },
    Return(Option<Source>),
}

/// Keeps only the promises that a fully defined value can break. Returns `None` if one of them cannot be checked from
/// the value's bits alone.
fn breakable(all: impl IntoIterator<Item = Promises>) -> Option<Box<[Promises]>> {
    let limiting = all.into_iter().filter(Promises::limits_bits);
    limiting.map(|promises| promises.is_about_bits_alone().then_some(promises)).collect()
}

fn host_format(ty: &Type) -> Option<FloatType> {
    if let Type::Float(format @ (FloatType::Float | FloatType::Double)) = ty { Some(*format) } else { None }
}

impl Scope<'_> {
    pub fn decode(&self, function: &Function, block: &Block) -> DecodedBlock {
        let general = || Step { kind: Kind::General, result: None, promises: Box::default() };
        let steps = block.instructions.iter().map(|it| self.step(function, it).unwrap_or_else(general)).collect();
        let predecessors = match &block.instructions[0].op {
            Op::Phi(incoming) => &incoming[..],
            _ => &[],
        };
        let edge = |from: BlockId| {
            let taken = |phi: &Instruction| match &phi.op {
                Op::Phi(incoming) if phi.flags.is_empty() => {
                    Some((phi.result?, self.source(&incoming.iter().find(|edge| edge.1 == from)?.0)?))
                }
                _ => None,
            };
            Some((from, block.phis().iter().map(taken).collect::<Option<_>>()?))
        };
        let edges = predecessors.iter().filter_map(|(_, from)| edge(*from)).collect();
        DecodedBlock {
            steps,
            phi_count: block.phis().len(),
            edges,
            reached_by: Cell::new(0),
            returned_from_by: Cell::new(0),
        }
    }

    /// The width of a scalar that fits a word.
    fn word_width(&self, ty: &Type) -> Option<u32> {
        let width = self.program.layout.width(ty);
        (ty.lanes().is_none() && (1..=64).contains(&width)).then_some(width)
    }

    fn source(&self, operand: &Operand) -> Option<Source> {
        self.word_width(&operand.ty)?;
        match operand.local() {
            Some(local) => Some(Source::Local(local)),
            None => self.value(operand).ok()?.exact_word().map(Source::Constant),
        }
    }

    fn step(&self, function: &Function, instruction: &Instruction) -> Option<Step> {
        let Instruction { ty, flags, op, metadata, result, .. } = instruction;
        let (flags, mut promises) = (*flags, Vec::new());
        let pair = |a, b| Some([self.source(a)?, self.source(b)?]);
        if metadata.get("fpmath").is_some() {
            return None;
        }
        let kind = match op {
            Op::Binary(op, a, b) if op.is_float() => {
                Kind::Float { op: *op, format: host_format(ty)?, flags, operands: pair(a, b)? }
            }
            Op::Binary(op, a, b) => Kind::Binary { op: *op, flags, width: self.word_width(ty)?, operands: pair(a, b)? },
            Op::ICmp(predicate, a, b) => {
                Kind::Compare { predicate: *predicate, flags, width: self.word_width(&a.ty)?, operands: pair(a, b)? }
            }
            Op::FCmp(predicate, a, b) if !FloatMode::default().with(flags).changes_values() => {
                Kind::FloatCompare { predicate: *predicate, format: host_format(&a.ty)?, operands: pair(a, b)? }
            }
            Op::Cast(CastOp::AddrSpaceCast, a) => {
                Kind::Cast { pointer: self.source(a)?, from: space_of(&a.ty).ok()?, to: space_of(ty).ok()? }
            }
            Op::Cast(op @ (CastOp::UiToFp | CastOp::SiToFp), a)
                if flags.without(Flags::of(&[Flag::NNeg])).is_empty() =>
            {
                let (is_signed, width) = (*op == CastOp::SiToFp, self.word_width(&a.ty)?);
                Kind::ToFloat { is_signed, flags, width, format: host_format(ty)?, operand: self.source(a)? }
            }
            Op::Cast(CastOp::FpTrunc | CastOp::FpExt | CastOp::FpToUi | CastOp::FpToSi, _)
            | Op::Cast(CastOp::UiToFp | CastOp::SiToFp, _) => return None,
            Op::Cast(_, a) | Op::Freeze(a) => Kind::Resize {
                is_signed: matches!(op, Op::Cast(CastOp::SExt, _)),
                flags,
                from: self.word_width(&a.ty)?,
                to: self.word_width(ty)?,
                operand: self.source(a)?,
            },
            Op::Select { condition, then, otherwise } if !FloatMode::default().with(flags).changes_values() => {
                let is_float = matches!(ty, Type::Float(_));
                Kind::Select { is_float, condition: self.source(condition)?, choices: pair(otherwise, then)? }
            }
            Op::GetElementPtr { element, base, indices } => Kind::Offset {
                base: self.source(base)?,
                space: space_of(ty).ok()?,
                is_unsigned: flags.has(Flag::Nuw),
                terms: self.terms(element, indices)?,
            },
            Op::Alloca { element, count: None, align } => Kind::Alloca {
                size: self.program.layout.size(element),
                align: align.unwrap_or_else(|| self.program.layout.align(element)),
                space: space_of(ty).ok()?,
            },
            Op::Load { address, access } if !flags.has(Flag::Volatile) => {
                promises.push(Promises::of_metadata(self.program, metadata));
                Kind::Load(self.slot(address, ty, access)?)
            }
            Op::Store { value, address, access } if !flags.has(Flag::Volatile) => {
                Kind::Store(self.slot(address, &value.ty, access)?, self.source(value)?)
            }
            Op::Br(target) => Kind::Jump(*target),
            Op::CondBr { condition, then, otherwise } => {
                Kind::Branch { condition: self.source(condition)?, then: *then, otherwise: *otherwise }
            }
            Op::Ret(value) if !function.attributes.has("noreturn") => {
                promises.push(Promises::of_attributes(&function.result_attributes));
                Kind::Return(if let Some(value) = value { Some(self.source(value)?) } else { None })
            }
            Op::Call(call) if !FloatMode::default().with(flags).changes_values() => {
                let (index, _, callee) = self.program.module.functions.get_full(call.name()?)?;
                promises.extend([&call.result_attributes, &callee.result_attributes].map(Promises::of_attributes));
                promises.push(Promises::of_metadata(self.program, metadata));
                self.call(ty, call, index, callee)?
            }
            _ => return None,
        };
        Some(Step { kind, result: *result, promises: breakable(promises)? })
    }

    fn slot(&self, pointer: &Operand, ty: &Type, access: &ir::Access) -> Option<Slot> {
        let width = self.word_width(ty)?;
        (access.atomic.is_none() && width.is_multiple_of(8)).then_some(Slot {
            pointer: self.source(pointer)?,
            space: space_of(&pointer.ty).ok()?,
            size: width as usize / 8,
            align: access.align.unwrap_or_else(|| self.program.layout.align(ty)),
        })
    }

    fn terms(&self, mut ty: &Type, indices: &[Operand]) -> Option<Box<[Term]>> {
        let (layout, mut terms) = (&self.program.layout, Vec::new());
        for (position, operand) in indices.iter().enumerate() {
            let (mut index, mut stride) = (self.source(operand)?, layout.size(ty));
            match ty {
                _ if position == 0 => {}
                Type::Array(_, member) | Type::Vector(_, member) => (ty, stride) = (member, layout.size(member)),
                _ => {
                    let field = operand.unsigned()?;
                    (index, stride) = (Source::Constant(1), layout.offset(ty, field as usize));
                    ty = ty.member(field as u64)?;
                }
            }
            if stride > 0 && !matches!(index, Source::Constant(0)) {
                terms.push(Term { index, width: self.word_width(&operand.ty)?, stride: stride.try_into().ok()? });
            }
        }
        Some(terms.into())
    }

    fn call(&self, result: &Type, call: &ir::Call, index: usize, callee: &Function) -> Option<Kind> {
        if !super::call::suits(call, callee) || callee.variadic {
            return None;
        }
        let argument = |position: usize| {
            let both = [&call.argument_attributes[position], &callee.parameters[position].attributes];
            let (source, promises) = (self.source(&call.arguments[position])?, both.map(Promises::of_attributes));
            (!both[1].has("byval")).then_some((source, breakable(promises)?))
        };
        let arguments = || (0..call.arguments.len()).map(argument).collect::<Option<Box<[_]>>>();
        if callee.body.is_some() {
            if *result != Type::Void {
                self.word_width(result)?;
            }
            return Some(Kind::Call { callee: index, arguments: arguments()? });
        }
        match (ir::without_types(callee.name.strip_prefix("llvm.")?), &call.arguments[..], result) {
            (name @ ("lifetime.start" | "lifetime.end"), [.., object], _) => Some(Kind::Lifetime {
                pointer: self.source(object)?,
                space: space_of(&object.ty).ok()?,
                is_start: name == "lifetime.start",
            }),
            (name, _, Type::Void) if intrinsic::is_hint(name) => Some(Kind::Nothing),
            (name, [Operand { ty: Type::Int(width), .. }, ..], Type::Int(_)) if !name.starts_with("nvvm.") => {
                let free = arguments()?.into_iter().map(|(source, promises)| promises.is_empty().then_some(source));
                let (operands, result_width) = (free.collect::<Option<_>>()?, self.word_width(result)?);
                Some(Kind::Intrinsic { name: name.into(), width: *width, result_width, operands })
            }
            _ => None,
        }
    }
}
