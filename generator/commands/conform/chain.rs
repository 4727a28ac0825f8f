//! A program for one thread: a list of steps, each an operation on arguments, constants and earlier steps.

use super::constant::Constant;
use crate::languages::ir::Type;
use std::sync::Arc;

/// An operation as IR text, with placeholders that [`kernel`](super::kernel) fills in.
///
/// `$0` is the first operand, `$t0` its type, `$m0` that type as in an intrinsic's name, and `$b0` an `i1` for each of
/// its lanes. `$r`, `$T` and `$M` are the same for the result. `$l` starts the name of a label, and `$g` of a global.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Template {
    pub name: String,
    pub text: String,
    /// The declarations and definitions that the text needs.
    pub globals: Vec<String>,
    /// Whether the operation works on any number of independent lanes, and on any operands.
    pub is_lanewise: bool,
}

/// How a value reaches the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    /// The value is loaded from `%in`.
    Loaded,
    Parameter,
    /// The operand is the address of a `byval` parameter.
    Byval,
    /// The operand is the address of bytes in `%out`, which the step may read and write.
    Buffer,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Argument {
    /// This number tells arguments of one type apart.
    pub id: usize,
    pub passing: Passing,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Argument(Argument),
    Constant(Constant),
    Step(usize),
}

/// Control flow around a step whose result has the type of its first operand. It is steered by one more operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Control {
    /// The step runs only if an `i1` is set. Otherwise its result is its first operand.
    Branch,
    /// The result is fed back into the first operand, as often as the low bits of an `i32` say.
    Loop,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    pub template: Arc<Template>,
    pub operands: Vec<Operand>,
    pub ty: Type,
    pub control: Option<Control>,
}

/// A program that stores the result of each step that no other step uses.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Chain {
    pub name: String,
    pub steps: Vec<Step>,
}

impl Operand {
    /// A new argument, which gets its `id` when its step is appended to a program.
    pub fn new(passing: Passing, ty: Type) -> Self {
        Self::Argument(Argument { id: 0, passing, ty })
    }

    pub fn loaded(ty: &Type) -> Self {
        Self::new(Passing::Loaded, ty.clone())
    }

    pub fn buffer(size: u64) -> Self {
        Self::new(Passing::Buffer, Type::Array(size, Type::Int(8).into()))
    }
}

impl Chain {
    pub fn type_of(&self, operand: &Operand) -> Type {
        match operand {
            Operand::Argument(Argument { passing: Passing::Byval | Passing::Buffer, .. }) => Type::Pointer(0),
            Operand::Argument(Argument { ty, .. }) | Operand::Constant(Constant { ty, .. }) => ty.clone(),
            Operand::Step(index) => self.steps[*index].ty.clone(),
        }
    }

    pub fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.steps.iter().flat_map(|step| &step.operands)
    }

    /// The arguments of all steps. One that is used twice appears twice.
    pub fn arguments(&self) -> impl Iterator<Item = &Argument> {
        self.operands().filter_map(|operand| if let Operand::Argument(it) = operand { Some(it) } else { None })
    }

    /// An `id` that no argument has yet.
    pub fn next_id(&self) -> usize {
        self.arguments().map(|argument| argument.id + 1).max().unwrap_or(1)
    }

    /// Appends a step, and returns its result. Each argument whose `id` is 0 gets a new one.
    pub fn push(&mut self, mut step: Step) -> Operand {
        for (operand, id) in step.operands.iter_mut().zip(self.next_id()..) {
            if let Operand::Argument(argument @ Argument { id: 0, .. }) = operand {
                argument.id = id;
            }
        }
        self.steps.push(step);
        Operand::Step(self.steps.len() - 1)
    }

    /// The steps that no other step uses.
    pub fn roots(&self) -> Vec<usize> {
        let is_unused = |index: &usize| self.operands().all(|operand| *operand != Operand::Step(*index));
        (0..self.steps.len()).filter(is_unused).collect()
    }
}
