//! An operation at given types, ready to become a step of a program.

use super::chain::{Chain, Operand, Step, Template};
use super::constant::Constant;
use crate::languages::ir::Type;
use itertools::Itertools;
use num_bigint::BigInt;
use std::sync::Arc;

/// What an operation asks of its last operand, if its result is to be defined.
#[derive(Clone, Copy)]
pub enum Guard {
    NonZero,
    Below(u32),
}

#[derive(Clone)]
pub struct Operation {
    pub template: Arc<Template>,
    /// The default operands. A random program may replace those that are loaded.
    pub operands: Vec<Operand>,
    pub result: Type,
    pub guard: Option<Guard>,
    /// How often a random program picks the operation. With a weight of 0 it is only in the grid.
    pub weight: u32,
}

impl Operation {
    pub fn new(name: &str, result: &Type, operands: Vec<Operand>, text: &str, globals: &[&str]) -> Self {
        let globals = globals.iter().map(|global| (*global).to_owned()).collect();
        let template = Template { name: name.to_owned(), text: text.to_owned(), globals, is_lanewise: false };
        Self { template: template.into(), operands, result: result.clone(), guard: None, weight: 0 }
    }

    /// An operation whose operands are all loaded from the input.
    pub fn of_values(name: &str, result: &Type, operands: &[&Type], text: &str, globals: &[&str]) -> Self {
        Self::new(name, result, operands.iter().copied().map(Operand::loaded).collect(), text, globals)
    }

    /// A binary instruction. `opcode` may include flags, as in `add nsw`.
    pub fn binary(opcode: &str, ty: &Type) -> Self {
        Self::of_values(opcode, ty, &[ty, ty], &format!("$r = {opcode} $T $0, $1"), &[]).lanewise()
    }

    /// A call of an intrinsic. `overloads` is the type suffix of its name, and `immediate` is a typed last argument or
    /// empty.
    pub fn intrinsic(name: &str, overloads: &str, result: &Type, operands: &[&Type], immediate: &str) -> Self {
        let immediate = immediate.split_once(' ');
        let types = (0..operands.len()).map(|at| format!("$t{at}")).chain(immediate.map(|(ty, _)| ty.to_owned()));
        let values = (0..operands.len()).map(|at| format!("${at}")).chain(immediate.map(|(_, it)| it.to_owned()));
        let arguments = types.clone().zip(values).map(|(ty, value)| format!("{ty} {value}")).join(", ");
        let callee = format!("$T @llvm.{name}.{overloads}");
        let declaration = format!("declare {callee}({})", types.format(", "));
        Self::of_values(name, result, operands, &format!("$r = call {callee}({arguments})"), &[&declaration])
    }

    pub fn lanewise(mut self) -> Self {
        Arc::get_mut(&mut self.template).expect("it is not shared yet").is_lanewise = true;
        self
    }

    pub fn guarded(self, guard: Guard) -> Self {
        Self { guard: Some(guard), ..self }
    }

    pub fn weighing(self, weight: u32) -> Self {
        Self { weight, ..self }
    }

    /// Appends the operation to the program, after a step that makes its last operand satisfy its guard.
    pub fn apply(&self, program: &mut Chain, mut operands: Vec<Operand>) -> Operand {
        if let Some((guard, last)) = self.guard.zip(operands.last_mut()) {
            *last = guard.enforce(program, last.clone());
        }
        program.push(Step { template: self.template.clone(), operands, ty: self.result.clone(), control: None })
    }
}

impl Guard {
    fn enforce(self, program: &mut Chain, mut operand: Operand) -> Operand {
        if let Operand::Constant(constant) = &mut operand {
            for bits in &mut constant.scalars {
                match self {
                    Self::NonZero => *bits = bits.clone().max(1.into()),
                    Self::Below(limit) => *bits %= limit,
                }
            }
            return operand;
        }
        let ty = program.type_of(&operand);
        let (opcode, bits) = match self {
            Self::NonZero => ("or", if *ty.scalar() == Type::BOOL { 1 } else { 2 }),
            Self::Below(limit) if limit.is_power_of_two() => ("and", limit - 1),
            Self::Below(limit) => ("urem", limit),
        };
        let constant = Operand::Constant(Constant::splat(&ty, BigInt::from(bits)));
        Operation::binary(opcode, &ty).apply(program, vec![operand, constant])
    }
}
