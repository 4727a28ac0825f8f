//! Operations that instruction selection gets wrong, alone or by combining them.
//!
//! No fault is listed here. Each suspect expression is compiled and run by itself, with its own constants, so no branch
//! around it can hide it. One that fails gets the cheapest conservative form in which it is right.

mod expression;
mod suspects;

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::{operation, probe};
use crate::base::finding::Outcome;
use crate::rewriting::conservative::{self, Form};
use crate::rewriting::llvm::Value;
use expression::Expression;
use indexmap::IndexMap;
use std::collections::HashSet;

pub const REPAIR: Repair = Repair {
    code: "wrong-selection",
    summary: "The back end miscompiles, or aborts on, packed, odd-width or widening operations, alone or together",
    stages: &[Stage::Late],
    run,
};

/// The forms to try, cheapest first. `Unoptimised` is left out, since it can only be given to a whole function.
const FORMS: [Form; 3] = [Form::Lanes, Form::Opaque, Form::Widened];

fn run(job: &mut Job) -> Result<(), String> {
    let mut suspects = Vec::new();
    for function in job.module.definitions() {
        let attributes = operation::selection_attributes(function);
        let expressions = Expression::all_in(function, suspects::is_suspect);
        suspects.extend(expressions.into_iter().map(|expression| (expression.probe(&attributes), expression)));
    }
    let (_, mut wrong) = partition(job, suspects, None)?;
    let mut remedies = IndexMap::<(Value, Form), HashSet<Value>>::new();
    for form in FORMS {
        let (cured, left) = partition(job, wrong, Some(form))?;
        for (_, expression) in cured {
            let first = expression.instructions[0];
            job.found(
                Outcome::Repaired,
                first,
                format!("the back end gets {expression} wrong, unless it is compiled with {form}"),
            );
            remedies.entry((expression.function, form)).or_default().extend(expression.instructions);
        }
        wrong = left;
    }
    for ((function, form), chosen) in remedies {
        let kept = function.instructions().into_iter().filter(|it| !chosen.contains(it)).collect();
        conservative::rewrite_part(job.module, &job.layout, function, &kept, form)?;
    }
    Ok(())
}

/// A list of expressions, each paired with the text of its probe.
type Probed<'c> = Vec<(String, Expression<'c>)>;

/// Splits the expressions into those that compile correctly in a form and those that do not.
fn partition<'c>(job: &Job, all: Probed<'c>, form: Option<Form>) -> Result<(Probed<'c>, Probed<'c>), String> {
    let probes = Vec::from_iter(all.iter().map(|(probe, _)| probe.clone()));
    let verdicts = probe::are_right_after(job.module, &format!("{form:?}"), &probes, |probe| {
        form.map_or(Ok(()), |form| conservative::rewrite(probe, &[], form))
    })?;
    let (mut right, mut wrong) = (Vec::new(), Vec::new());
    for (probed, is_right) in all.into_iter().zip(verdicts) {
        if is_right { &mut right } else { &mut wrong }.push(probed);
    }
    Ok((right, wrong))
}
