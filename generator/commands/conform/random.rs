//! Seeded programs that chain a few operations, since most faults lie in how two or three of them combine.

use super::arithmetic::{self, FLOATS};
use super::calls;
use super::chain::{Argument, Chain, Control, Operand, Passing};
use super::constant::Constant;
use super::operation::Operation;
use crate::execution::edges::random::pick;
use crate::execution::machine::mix;
use crate::languages::ir::Type;
use fastrand::Rng;
use std::collections::HashMap;

/// The lane counts to pick from, repeated in proportion to their weights. A count of 0 means a scalar.
const LANES: [u32; 16] = [0, 0, 0, 0, 0, 0, 2, 2, 2, 2, 4, 4, 4, 3, 8, 16];
const WIDTHS: [u32; 24] = [8, 8, 8, 8, 8, 16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 32, 64, 64, 64, 1, 5, 24, 48, 128];

/// The operations by the type of their first operand, each repeated as often as its weight says.
type Choices = HashMap<Type, Vec<Operation>>;

/// Generates `count` random programs. A program depends on the seed and its own number alone, so a larger count only
/// adds programs.
pub fn programs(seed: u64, count: usize) -> Vec<Chain> {
    family(&format!("random {seed}"), seed, count, |builder| builder.chain())
}

/// Generates programs called `STEM.N`, whose steps `fill` appends.
pub fn family(stem: &str, seed: u64, count: usize, fill: fn(&mut Builder)) -> Vec<Chain> {
    let mut choices = Choices::new();
    let build = |number: usize| {
        let program = Chain { name: format!("{stem}.{number}"), steps: Vec::new() };
        let mut builder = Builder { rng: Rng::with_seed(mix(seed, number as u64)), choices: &mut choices, program };
        fill(&mut builder);
        builder.program
    };
    (0..count).map(build).collect()
}

pub struct Builder<'a> {
    pub rng: Rng,
    choices: &'a mut Choices,
    pub program: Chain,
}

impl Builder<'_> {
    pub fn one_in(&mut self, chances: u32) -> bool {
        self.rng.u32(..chances) == 0
    }

    fn lane_type(&mut self) -> Type {
        if self.one_in(6) { pick(&mut self.rng, &FLOATS).clone() } else { Type::Int(*pick(&mut self.rng, &WIDTHS)) }
    }

    fn chain(&mut self) {
        let (lanes, lane) = (*pick(&mut self.rng, &LANES), self.lane_type());
        let first = if lanes == 0 { lane } else { Type::Vector(lanes, lane.into()) };
        let mut value = Operand::loaded(&first);
        for _ in 0..self.rng.u32(3..=7) {
            let ty = self.program.type_of(&value);
            let is_cast = self.one_in(4) || (*ty.scalar() == Type::BOOL && !self.one_in(3));
            let cast = if is_cast { self.cast(&ty) } else { None };
            let operation = cast.unwrap_or_else(|| self.operation(&ty));
            value = self.apply(&operation, value);
        }
    }

    fn cast(&mut self, from: &Type) -> Option<Operation> {
        let (lane, bits) = (self.lane_type(), from.bits()?);
        let lane_bits = lane.bits()?;
        let to = match bits / lane_bits {
            _ if !self.one_in(4) || !bits.is_multiple_of(lane_bits) => from.with_scalar(lane),
            1 => lane,
            lanes @ ..=16 => Type::Vector(lanes as u32, lane.into()),
            _ => return None,
        };
        let casts = arithmetic::casts(from, &to);
        (!casts.is_empty()).then(|| pick(&mut self.rng, &casts).clone())
    }

    pub fn operation(&mut self, ty: &Type) -> Operation {
        let choices = self.choices.entry(ty.clone()).or_insert_with(|| {
            let all = arithmetic::operations(ty).into_iter().chain([calls::direct(ty)]);
            all.flat_map(|operation| vec![operation.clone(); operation.weight as usize]).collect()
        });
        pick(&mut self.rng, choices).clone()
    }

    /// Appends the operation on the value, with other operands of any origin, and sometimes in a branch or a loop.
    pub fn apply(&mut self, operation: &Operation, value: Operand) -> Operand {
        let ty = self.program.type_of(&value);
        let mut operands = vec![value];
        for operand in &operation.operands[1..] {
            let wanted = self.program.type_of(operand);
            let is_condition = *wanted.scalar() == Type::BOOL && wanted != ty && wanted.lanes() == ty.lanes();
            operands.push(if is_condition { self.condition(&ty) } else { self.operand(&wanted) });
        }
        // The chain also enters on the right, as in `C - x` and `1 << x`.
        if operands.len() > 1 && self.program.type_of(&operands[1]) == ty && self.one_in(5) {
            operands.swap(0, 1);
        }
        if operation.result != ty || !self.one_in(8) {
            return operation.apply(&mut self.program, operands);
        }
        let (control, steering) = match self.rng.bool() {
            true if ty.lanes().is_none() => (Control::Branch, self.condition(&ty)),
            true => (Control::Branch, Operand::loaded(&Type::BOOL)),
            false => (Control::Loop, Operand::loaded(&Type::Int(32))),
        };
        operation.apply(&mut self.program, operands);
        let mut step = self.program.steps.pop().expect("it was just added");
        step.operands.push(steering);
        step.control = Some(control);
        self.program.push(step)
    }

    /// Appends a comparison of two values of that type.
    fn condition(&mut self, ty: &Type) -> Operand {
        let comparison = pick(&mut self.rng, &arithmetic::comparisons(ty)).clone();
        let operands = vec![self.earlier(ty), self.operand(ty)];
        comparison.apply(&mut self.program, operands)
    }

    fn operand(&mut self, ty: &Type) -> Operand {
        match self.rng.u8(..10) {
            0..=2 => Operand::Constant(Constant::draw(&mut self.rng, ty)),
            3 | 4 => {
                let lane = Constant::draw(&mut self.rng, ty.scalar()).scalars.remove(0);
                Operand::Constant(Constant::splat(ty, lane))
            }
            5..=7 => self.earlier(ty),
            _ => Operand::loaded(ty),
        }
    }

    /// Picks a value that the program has already, or else a new argument.
    fn earlier(&mut self, ty: &Type) -> Operand {
        let loaded = self.program.arguments().filter(|it| matches!(it, Argument { passing: Passing::Loaded, .. }));
        let all = loaded.cloned().map(Operand::Argument).chain((0..self.program.steps.len()).map(Operand::Step));
        let fitting = Vec::from_iter(all.filter(|operand| self.program.type_of(operand) == *ty));
        if fitting.is_empty() { Operand::loaded(ty) } else { pick(&mut self.rng, &fitting).clone() }
    }
}
