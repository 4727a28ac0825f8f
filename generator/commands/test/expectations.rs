//! What a cell's PTX must and must not hold.

use crate::driving::cell::Cell;
use crate::languages::ptx::{Instruction, Listing, count_matches, unmet_expectations};
use crate::shims::emit::kernels::{Kernel, Shape};
use crate::shims::spec::{Case, Lowering};

/// Checks a cell's PTX, and returns one sentence for each thing that is wrong.
pub fn problems(cell: &Cell, kernels: &[Kernel], module: &Listing) -> Vec<String> {
    let mut own_cases = cell.shim.variants.iter().flat_map(|it| &it.lowerings).flat_map(|lowering| &lowering.cases);
    let may_call = own_cases.any(expects_call);
    let mut problems = Vec::new();
    if !may_call {
        let externs = module.extern_functions().into_iter();
        problems.extend(externs.map(|name| format!("calls the external function `{name}`")));
    }
    let instructions = |kernel: &Kernel| Some(module.function(&kernel.name)?.instructions().collect::<Vec<_>>());
    for kernel in kernels {
        let chosen = cell.outcomes().find(|(variant, _)| variant.symbol == kernel.variant.symbol);
        let Some(choice) = chosen.and_then(|(_, outcome)| outcome.choice()) else { continue };
        let lowering = choice.lowering(kernel.variant);
        let found = match instructions(kernel) {
            None => vec!["is missing from the PTX".to_owned()],
            Some(own) if kernel.shape == Shape::Plain => plain_problems(cell, cases(lowering, kernel), &own),
            Some(own) => {
                let is_plain_form = |other: &&Kernel| {
                    (other.shape, other.combination, &other.variant.symbol)
                        == (Shape::Plain, kernel.combination, &kernel.variant.symbol)
                };
                let plain = kernels.iter().find(is_plain_form).and_then(instructions).unwrap_or_default();
                Vec::from_iter(convergence_problem(&cases(lowering, kernel)[0], kernel.shape, &plain, &own))
            }
        };
        problems.extend(found.into_iter().map(|problem| format!("`{}` {problem}", kernel.name)));
    }
    problems
}

/// Whether the case expects a call. Only the device runtime's functions can be meant, since ptxas resolves no others.
fn expects_call(case: &Case) -> bool {
    case.expectations.expect.iter().any(|pattern| pattern.starts_with("call"))
}

/// The cases whose expectations the kernel must meet. A kernel with run-time immediates must reach every case.
fn cases<'a>(lowering: &'a Lowering, kernel: &Kernel) -> &'a [Case] {
    kernel.combination.map_or(&lowering.cases, |index| &lowering.cases[index..=index])
}

fn plain_problems(cell: &Cell, cases: &[Case], instructions: &[&Instruction]) -> Vec<String> {
    let mut problems: Vec<String> = cases
        .iter()
        .flat_map(|case| unmet_expectations(&case.expectations.expect, &case.expectations.forbid, instructions))
        .collect();
    if !cell.shim.effects.noreturn && count_matches("trap", instructions) > 0 {
        problems.push("traps at run time".to_owned());
    }
    if count_matches("call", instructions) > 0 && !cases.iter().any(expects_call) {
        problems.push("makes a call, where the shim should be inlined".to_owned());
    }
    problems
}

fn convergence_problem(
    case: &Case,
    shape: Shape,
    plain: &[&Instruction],
    branching: &[&Instruction],
) -> Option<String> {
    let counted = case.expectations.expect.first()?;
    let (wanted, found) = (count_matches(counted, plain) * shape.calls(), count_matches(counted, branching));
    let fault = if found < wanted { "merged" } else { "duplicated" };
    (found != wanted).then(|| {
        format!("has {found} of `{counted}` instead of {wanted}: the convergent call was {fault} across a branch")
    })
}
