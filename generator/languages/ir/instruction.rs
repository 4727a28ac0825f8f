//! The instructions of LLVM IR, with their operands and flags.

use std::sync::Arc;

use strum::{Display, EnumIter, EnumString, IntoEnumIterator, IntoStaticStr, VariantNames};

use super::{Attachments, Attributes, BlockId, FunctionType, InlineAsm, LocalId, Name, Operand, Span, Type, Value};

#[derive(Clone, Debug, PartialEq)]
pub struct Instruction {
    /// The local that the instruction defines. An instruction of type `void` and a constant expression define none.
    pub result: Option<LocalId>,
    /// The type of the result.
    pub ty: Type,
    pub op: Op,
    pub flags: Flags,
    pub metadata: Attachments,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Op {
    Binary(BinaryOp, Operand, Operand),
    FNeg(Operand),
    Freeze(Operand),
    /// A cast of the operand to the instruction's type.
    Cast(CastOp, Operand),
    ICmp(IntPredicate, Operand, Operand),
    FCmp(FloatPredicate, Operand, Operand),
    Select {
        condition: Operand,
        then: Operand,
        otherwise: Operand,
    },
    Phi(Vec<(Operand, BlockId)>),
    ExtractElement {
        vector: Operand,
        index: Operand,
    },
    InsertElement {
        vector: Operand,
        element: Operand,
        index: Operand,
    },
    /// A lane of the mask is `None` where it is `poison` or `undef`.
    ShuffleVector {
        left: Operand,
        right: Operand,
        mask: Vec<Option<u32>>,
    },
    ExtractValue {
        aggregate: Operand,
        indices: Vec<u32>,
    },
    InsertValue {
        aggregate: Operand,
        element: Operand,
        indices: Vec<u32>,
    },
    GetElementPtr {
        element: Type,
        base: Operand,
        indices: Vec<Operand>,
    },
    /// The allocation's address space is that of the instruction's type.
    Alloca {
        element: Type,
        count: Option<Operand>,
        align: Option<u64>,
    },
    Load {
        address: Operand,
        access: Access,
    },
    Store {
        value: Operand,
        address: Operand,
        access: Access,
    },
    AtomicRmw {
        op: RmwOp,
        address: Operand,
        value: Operand,
        access: Access,
    },
    /// `access` holds the ordering on success, and `failure` the ordering on failure.
    CmpXchg {
        address: Operand,
        expected: Operand,
        new: Operand,
        access: Access,
        failure: Ordering,
    },
    Fence(Atomic),
    /// The operand is the address of the `va_list`.
    VaArg(Operand),
    Call(Box<Call>),
    Ret(Option<Operand>),
    Br(BlockId),
    CondBr {
        condition: Operand,
        then: BlockId,
        otherwise: BlockId,
    },
    Switch {
        value: Operand,
        default: BlockId,
        cases: Vec<(Operand, BlockId)>,
    },
    Unreachable,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub callee: Operand,
    pub ty: Arc<FunctionType>,
    pub arguments: Vec<Operand>,
    /// The attributes of each argument, in order.
    pub argument_attributes: Vec<Attributes>,
    pub result_attributes: Attributes,
    /// The function attributes of the call site. The callee's declaration may have more.
    pub attributes: Attributes,
    pub convention: Option<Name>,
    pub bundles: Vec<(Name, Vec<Operand>)>,
}

/// How a load, a store or an atomic instruction reaches memory. Whether it is volatile is among its flags.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Access {
    pub align: Option<u64>,
    pub atomic: Option<Atomic>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Atomic {
    pub ordering: Ordering,
    /// The name in `syncscope("...")`. `None` is the whole system.
    pub scope: Option<Name>,
}

macro_rules! keywords {
    ($($(#[$doc:meta])* $name:ident in $case:literal { $($variant:ident)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumIter, EnumString, IntoStaticStr, VariantNames)]
        #[strum(serialize_all = $case)]
        pub enum $name { $($variant),* }
    )*};
}

keywords! {
    BinaryOp in "lowercase" { Add Sub Mul UDiv SDiv URem SRem Shl LShr AShr And Or Xor FAdd FSub FMul FDiv FRem }
    CastOp in "lowercase" {
        Trunc ZExt SExt FpTrunc FpExt FpToUi FpToSi UiToFp SiToFp PtrToInt PtrToAddr IntToPtr BitCast AddrSpaceCast
    }
    IntPredicate in "lowercase" { Eq Ne Ugt Uge Ult Ule Sgt Sge Slt Sle }
    FloatPredicate in "lowercase" { False Oeq Ogt Oge Olt Ole One Ord Uno Ueq Ugt Uge Ult Ule Une True }
    Ordering in "snake_case" { Unordered Monotonic Acquire Release AcqRel SeqCst }
    RmwOp in "snake_case" {
        Xchg Add Sub And Nand Or Xor Max Min Umax Umin UincWrap UdecWrap UsubCond UsubSat
        Fadd Fsub Fmax Fmin Fmaximum Fminimum Fmaximumnum Fminimumnum
    }
    /// A keyword that an instruction has or lacks. `fast` is read as the seven flags from `Reassoc` to `Afn`.
    Flag in "lowercase" {
        Tail MustTail NoTail Weak Volatile Elementwise InBounds Nusw Nuw Nsw Exact Disjoint NNeg SameSign
        Reassoc NNan NInf Nsz Arcp Contract Afn
    }
}

/// A set of [`Flag`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(u32);

impl Flags {
    pub const FAST: Self =
        Self::of(&[Flag::Reassoc, Flag::NNan, Flag::NInf, Flag::Nsz, Flag::Arcp, Flag::Contract, Flag::Afn]);

    pub const TAIL: Self = Self::of(&[Flag::Tail, Flag::MustTail, Flag::NoTail]);

    pub const fn of(flags: &[Flag]) -> Self {
        match flags {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << *first as u32).union(Self::of(rest)),
        }
    }

    #[inline]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline]
    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub fn has(self, flag: Flag) -> bool {
        self.0 & 1 << flag as u32 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Iterates over the flags in the order in which LLVM prints them.
    pub fn iter(self) -> impl Iterator<Item = Flag> {
        Flag::iter().filter(move |flag| self.has(*flag))
    }
}

impl BinaryOp {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv | Self::FRem)
    }
}

impl Call {
    /// The callee's name, if the call is direct.
    pub fn name(&self) -> Option<&str> {
        match &self.callee.value {
            Value::Global(name) => Some(name),
            _ => None,
        }
    }

    pub fn asm(&self) -> Option<&InlineAsm> {
        match &self.callee.value {
            Value::Asm(asm) => Some(asm),
            _ => None,
        }
    }
}

impl Op {
    pub fn opcode(&self) -> &'static str {
        match self {
            Self::Binary(op, ..) => op.into(),
            Self::Cast(op, _) => op.into(),
            Self::VaArg(_) => "va_arg",
            Self::CondBr { .. } => "br",
            _ => self.into(),
        }
    }

    pub fn is_terminator(&self) -> bool {
        matches!(self, Self::Ret(_) | Self::Br(_) | Self::CondBr { .. } | Self::Switch { .. } | Self::Unreachable)
    }

    /// The target of each outgoing edge. A block repeats if several edges lead to it.
    pub fn successors(&self) -> Vec<BlockId> {
        match self {
            Self::Br(target) => vec![*target],
            Self::CondBr { then, otherwise, .. } => vec![*then, *otherwise],
            Self::Switch { default, cases, .. } => cases.iter().map(|case| case.1).chain([*default]).collect(),
            _ => Vec::new(),
        }
    }

    /// The operands, in the order in which they are written.
    pub fn operands(&self) -> Vec<&Operand> {
        match self {
            Self::Fence(_) | Self::Br(_) | Self::Unreachable => Vec::new(),
            Self::Ret(a) | Self::Alloca { count: a, .. } => a.iter().collect(),
            Self::FNeg(a)
            | Self::Freeze(a)
            | Self::Cast(_, a)
            | Self::VaArg(a)
            | Self::ExtractValue { aggregate: a, .. }
            | Self::Load { address: a, .. }
            | Self::CondBr { condition: a, .. } => vec![a],
            Self::Binary(_, a, b)
            | Self::ICmp(_, a, b)
            | Self::FCmp(_, a, b)
            | Self::ExtractElement { vector: a, index: b }
            | Self::ShuffleVector { left: a, right: b, .. }
            | Self::InsertValue { aggregate: a, element: b, .. }
            | Self::Store { value: a, address: b, .. }
            | Self::AtomicRmw { address: a, value: b, .. } => vec![a, b],
            Self::Select { condition: a, then: b, otherwise: c }
            | Self::InsertElement { vector: a, element: b, index: c }
            | Self::CmpXchg { address: a, expected: b, new: c, .. } => vec![a, b, c],
            Self::Phi(incoming) => incoming.iter().map(|edge| &edge.0).collect(),
            Self::GetElementPtr { base, indices, .. } => [base].into_iter().chain(indices).collect(),
            Self::Switch { value, cases, .. } => [value].into_iter().chain(cases.iter().map(|case| &case.0)).collect(),
            Self::Call(call) => {
                let bundled = call.bundles.iter().flat_map(|bundle| &bundle.1);
                [&call.callee].into_iter().chain(&call.arguments).chain(bundled).collect()
            }
        }
    }
}

impl IntPredicate {
    /// The comparison operator in C++ and Rust, where the operands' types give the signedness.
    pub fn operator(self) -> &'static str {
        match self {
            Self::Eq => "==",
            Self::Ne => "!=",
            Self::Ult | Self::Slt => "<",
            Self::Ule | Self::Sle => "<=",
            Self::Ugt | Self::Sgt => ">",
            Self::Uge | Self::Sge => ">=",
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }
}
