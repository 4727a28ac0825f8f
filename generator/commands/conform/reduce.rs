//! Makes a failing program smaller for as long as it still fails.

use super::chain::{Argument, Chain, Operand, Passing};
use super::program::Program;
use crate::base::error::Result;
use crate::languages::ir::Type;
use std::collections::HashSet;

/// Reduces a program. `failure` says how a program fails, if it does. Its last such answer is returned too, unless
/// nothing could be removed.
pub fn reduce<F>(
    mut program: Program,
    failure: impl Fn(&Program) -> Result<Option<F>>,
) -> Result<(Program, Option<F>)> {
    let (mut tried, mut last) = (HashSet::from([program.text()]), None);
    'smaller: loop {
        for candidate in program.smaller() {
            if tried.insert(candidate.text())
                && let Some(found) = failure(&candidate)?
            {
                (program, last) = (candidate, Some(found));
                continue 'smaller;
            }
        }
        return Ok((program, last));
    }
}

/// Reduces a program where it costs little more to try many than one. `first_failing` gets all the smaller programs.
pub fn reduce_in_batches(
    mut program: Program,
    first_failing: impl Fn(&[Program]) -> Result<Option<usize>>,
) -> Result<Program> {
    let mut tried = HashSet::from([program.text()]);
    loop {
        let mut candidates = program.smaller();
        candidates.retain(|candidate| tried.insert(candidate.text()));
        candidates.sort_by_cached_key(|candidate| candidate.text().len());
        let Some(index) = first_failing(&candidates)? else { return Ok(program) };
        program = candidates.swap_remove(index);
    }
}

pub fn smaller_chains(program: &Chain) -> Vec<Chain> {
    let (steps, roots) = (0..program.steps.len(), program.roots());
    let mut all = Vec::from_iter(steps.clone().map(|root| needed_for(program, &[root])));
    for index in steps.clone().rev().filter(|index| !roots.contains(index)) {
        let step = &program.steps[index];
        let alike = step.operands.iter().filter(|operand| program.type_of(operand) == step.ty);
        let alike = alike.filter(|operand| !matches!(operand, Operand::Constant(_))).cloned();
        for substitute in [new_argument(program, &step.ty)].into_iter().chain(alike) {
            all.push(needed_for(&replacing(program, &Operand::Step(index), &substitute), &roots));
        }
    }
    for index in steps.filter(|index| program.steps[*index].control.is_some()) {
        let mut straight = program.clone();
        straight.steps[index].control = None;
        straight.steps[index].operands.pop();
        all.push(needed_for(&straight, &roots));
    }
    if program.steps.iter().all(|step| step.template.is_lanewise) {
        let lanes = program.operands().filter_map(|it| program.type_of(it).lanes()).max().unwrap_or(0);
        for count in [1, 2, 4].into_iter().filter(|count| *count < lanes) {
            all.extend([0, lanes - count].map(|first| with_lanes(program, first, count)));
        }
    }
    all
}

fn new_argument(program: &Chain, ty: &Type) -> Operand {
    Operand::Argument(Argument { id: program.next_id(), passing: Passing::Loaded, ty: ty.clone() })
}

fn replacing(program: &Chain, old: &Operand, new: &Operand) -> Chain {
    let mut changed = program.clone();
    let operands = changed.steps.iter_mut().flat_map(|step| &mut step.operands);
    operands.filter(|operand| *operand == old).for_each(|operand| *operand = new.clone());
    changed
}

/// The program with only these steps and the steps that they use.
fn needed_for(program: &Chain, roots: &[usize]) -> Chain {
    let mut is_needed = Vec::from_iter((0..program.steps.len()).map(|index| roots.contains(&index)));
    for (index, step) in program.steps.iter().enumerate().rev() {
        for operand in &step.operands {
            if let Operand::Step(used) = operand {
                is_needed[*used] |= is_needed[index];
            }
        }
    }
    let mut kept = program.clone();
    let mut flags = is_needed.iter();
    kept.steps.retain(|_| flags.next() == Some(&true));
    for operand in kept.steps.iter_mut().flat_map(|step| &mut step.operands) {
        if let Operand::Step(used) = operand {
            *used = is_needed[..*used].iter().filter(|is_needed| **is_needed).count();
        }
    }
    kept
}

/// The program with only `count` lanes of each vector, starting at `first`. A single lane becomes a scalar.
fn with_lanes(program: &Chain, first: u32, count: u32) -> Chain {
    let narrow = |ty: &mut Type| {
        if let Type::Vector(_, lane) = ty {
            *ty = if count == 1 { Type::clone(lane) } else { Type::Vector(count, lane.clone()) };
        }
    };
    let mut narrowed = program.clone();
    for step in &mut narrowed.steps {
        narrow(&mut step.ty);
        for operand in &mut step.operands {
            match operand {
                Operand::Argument(argument) => narrow(&mut argument.ty),
                Operand::Constant(constant) if constant.ty.lanes().is_some() => {
                    constant.scalars = constant.scalars[first as usize..][..count as usize].to_vec();
                    narrow(&mut constant.ty);
                }
                _ => {}
            }
        }
    }
    narrowed
}
