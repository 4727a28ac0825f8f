//! A decoded function. Registers, constants and addresses are all slots of one array, so running it needs no names.

use super::compare::{Comparison, Property};
use super::convert::Conversion;
use super::cooperation::Cooperation;
use super::environment::Opacity;
use super::float::FloatOp;
use super::format::Format;
use super::integer::IntegerOp;
use super::memory::Space;
use super::microscaling::MicroConversion;
use super::types::Type;
use super::value::Word;
use crate::languages::consistency::Consistency;
use std::ops::Range;
use std::sync::OnceLock;

/// In an address of the parameter space, a kernel's parameters start here. Lower addresses are those of the stack.
pub const KERNEL_PARAMETERS: u64 = 0x2000_0000;

pub struct Code {
    pub is_kernel: bool,
    pub instructions: Vec<Instruction>,
    /// For each label, the index of the instruction that follows it.
    pub labels: Vec<usize>,
    /// What the slots hold on entry.
    pub slots: Vec<Word>,
    /// The slots that hold an offset into the frame, to which each call adds the frame's address.
    pub frame_addresses: Vec<usize>,
    /// The slots that hold a shared variable's address, which depends on the block's rank in its cluster.
    pub shared_addresses: Vec<usize>,
    pub frame_size: u64,
    pub frame_align: u64,
    pub parameters: Vec<Place>,
    pub results: Vec<Place>,
    /// For each instruction, the point at which lanes in lockstep reconverge after it. This is computed when lanes
    /// first diverge.
    pub meeting_points: OnceLock<Vec<Option<usize>>>,
}

/// An operand, which is the lowest `width` bits of a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub slot: u32,
    pub width: u8,
    /// Whether the operand is a negated predicate, as in `!p`.
    pub is_negated: bool,
}

/// Where an argument or a result is kept.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    Register(Operand),
    /// A `.param` variable. The size 0 stands for variadic arguments, which the call sizes.
    Parameter {
        address: Operand,
        size: u64,
    },
}

pub struct Instruction {
    pub guard: Option<Operand>,
    pub op: Op,
    pub outputs: Box<[Operand]>,
    pub inputs: Box<[Operand]>,
    /// The instruction's position in the module's text.
    pub source: Range<usize>,
}

impl Instruction {
    /// The ordering and the scope of an instruction that involves other threads.
    pub fn consistency(&self) -> Consistency {
        if let Op::External(external) = &self.op { external.consistency } else { Consistency::WEAK }
    }
}

pub enum Op {
    /// Concatenates the inputs' bits, lowest first, and splits them among the outputs.
    Move,
    Integer(IntegerOp),
    /// Adds two operands and a carry, and gives a sum and a carry. Subtraction adds the complement.
    Carry {
        ty: Type,
        subtracts: bool,
    },
    Float(FloatOp),
    Convert(Conversion),
    ConvertMicro(MicroConversion),
    /// Gives a predicate for each lane.
    Compare(Comparison),
    Test(Property, Format),
    /// Turns -32768 into undefined bits near +32768, which is what ptxas makes of a 16-bit negation that wraps.
    UnwrappedNegation,
    /// Gives the generic form of an address.
    Generic(Address),
    IsIn(Space),
    /// A load. In all accesses the first input is the address's base, and the outputs or the other inputs are the
    /// elements.
    Load(Transfer),
    Store(Transfer),
    Atomic(Transfer, Update),
    Fence(Consistency),
    Branch(usize),
    /// `brx.idx`, with its table of labels.
    BranchTable(Box<[usize]>),
    Call(Box<Call>),
    Return,
    Exit,
    Trap,
    Alloca {
        align: u64,
    },
    StackSave,
    StackRestore,
    /// Reads a special register, named without the `%`.
    Special(Box<str>),
    External(Box<External>),
    /// An instruction that is neither modelled nor safe to treat as opaque.
    Unsupported,
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// The state space, or `None` for a generic address.
    pub space: Option<Space>,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub address: Address,
    /// The type of an element, which has at most 64 bits: a `b128` is two elements.
    pub element: Type,
    pub count: usize,
    pub align: usize,
    /// Whether the access is volatile or has a memory ordering.
    pub is_ordered: bool,
    /// Whether a load goes through the read-only cache.
    pub is_non_coherent: bool,
    pub consistency: Consistency,
}

#[derive(Clone, Copy, Debug)]
pub enum Update {
    Integer(IntegerOp),
    Float(FloatOp),
    Exchange,
    CompareAndSwap,
}

pub struct Call {
    /// The callee's index, or `None` for an indirect call, whose input is the function's address.
    pub callee: Option<usize>,
    pub arguments: Vec<Place>,
    pub results: Vec<Place>,
}

/// An instruction that involves other threads, or that is not modelled. Its addresses are generic inputs.
pub struct External {
    /// The opcode without its state spaces.
    pub name: String,
    pub opacity: Opacity,
    pub consistency: Consistency,
    /// Whether LLVM may have selected the instruction for plain arithmetic, which no opaque result would equal.
    pub is_arithmetic: bool,
    /// How a launch executes the instruction, if it can.
    pub cooperation: Option<Cooperation>,
}
