//! Compiles what validation found wrong in ever more conservative forms, and keeps the first that it finds right.

use super::codes::MISCOMPILED;
use super::job::{Lowered, Trace, Validate};
use super::pipeline::refuse_any;
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome};
use crate::base::{symbol, text};
use crate::driving::worker::RemoteModule;
use crate::execution::validate::{Miscompilation, Validation};
use crate::rewriting::conservative::Form;
use indexmap::IndexMap;
use itertools::Itertools;
use std::cell::RefCell;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum When {
    /// Which keeps the optimiser away from it too, and costs the most.
    BeforeOptimiser,
    BeforeBackEnd,
}

/// Cheapest first.
fn remedies() -> impl Iterator<Item = (Form, When)> {
    Form::ALL.iter().map(|form| (*form, When::BeforeBackEnd)).chain([(Form::Unoptimised, When::BeforeOptimiser)])
}

/// How one attempt departs from the usual pipeline.
#[derive(Default)]
pub struct Plan {
    /// By function or variable.
    remedies: IndexMap<String, (Form, When)>,
    /// The latest for each.
    pub failures: Vec<Miscompilation>,
}

impl Plan {
    pub fn apply(&self, module: &mut RemoteModule, now: When) -> Result<()> {
        for remedy @ (form, _) in remedies().filter(|(_, when)| *when == now) {
            let names = self.remedies.iter().filter(|(_, chosen)| **chosen == remedy).map(|(name, _)| name.clone());
            let names = names.collect_vec();
            if !names.is_empty() {
                module.make_conservative(names, form)?;
            }
        }
        Ok(())
    }

    /// Moves each on to its next remedy, and says whether any had one left.
    fn escalate<'a>(&mut self, wrong: impl Iterator<Item = &'a Miscompilation>) -> bool {
        let (variables, functions): (Vec<_>, Vec<_>) = wrong.partition(|found| found.is_of_variable());
        let mut advance = |found: &&&Miscompilation| {
            let tried = self.remedies.get(&found.global).and_then(|last| remedies().position(|remedy| remedy == *last));
            // Every form restates an initial value in the same way.
            let next = tried.map_or(Some(0), |position| (!found.is_of_variable()).then_some(position + 1));
            next.and_then(|next| remedies().nth(next))
                .map(|next| self.remedies.insert(found.global.clone(), next))
                .is_some()
        };
        // A function may be wrong only because a variable is.
        variables.iter().filter(&mut advance).count() > 0 || functions.iter().filter(&mut advance).count() > 0
    }
}

fn finding(found: &Miscompilation, outcome: Outcome) -> Finding {
    let message = format!("the PTX {}\n{}", found.symptom, text::indent(&found.counterexample.to_string(), "  "));
    let counterexample = Some(found.counterexample.clone().into());
    Finding { counterexample, ..MISCOMPILED.finding(outcome, found.place.clone(), message) }
}

/// `attempt` lowers the module once.
pub fn until_valid(
    validate: Validate,
    trace: &RefCell<Trace>,
    attempt: impl Fn(&Plan, &RefCell<Trace>) -> Result<(Lowered, Option<Validation>)>,
) -> Result<Lowered> {
    let mut plan = Plan::default();
    let (mut lowered, validation) = attempt(&plan, trace)?;
    let Some(mut validation) = validation else { return Ok(lowered) };
    // The first counterexample of each is the one about the user's own code.
    let mut first: IndexMap<String, Miscompilation> = IndexMap::new();
    let mut wrong = Vec::new();
    loop {
        for found in std::mem::take(&mut validation.miscompilations) {
            plan.failures.retain(|earlier| earlier.global != found.global);
            plan.failures.push(found.clone());
            wrong.push(found.global.clone());
            first.entry(found.global.clone()).or_insert(found);
        }
        // A form that cannot be tested has not been seen to help.
        wrong.extend(
            validation.coverage.inconclusive().map(|(name, _)| name.to_owned()).filter(|it| first.contains_key(it)),
        );
        wrong = wrong.into_iter().unique().collect();
        if matches!(validate, Validate::Report { .. }) || !plan.escalate(wrong.iter().map(|name| &first[name])) {
            break;
        }
        match attempt(&plan, &RefCell::default()) {
            Ok((retried, Some(again))) => (lowered, validation, wrong) = (retried, again, Vec::new()),
            Err(error) if !error.is_refusal() => return Err(error),
            _ => {}
        }
    }

    let outcome = |name: &String| if wrong.contains(name) { Outcome::Refused } else { Outcome::Repaired };
    let findings = first.iter().map(|(name, found)| finding(found, outcome(name))).collect_vec();
    let refusals = findings.iter().filter(|finding| finding.outcome == Outcome::Refused);
    let refusals = refusals
        .map(|finding| format!("{finding}\nNo more conservative form of it compiles right; try another toolchain."))
        .collect();
    let mut trace = trace.borrow_mut();
    trace.findings.extend(findings);
    trace.coverage = Some(validation.coverage);
    if matches!(validate, Validate::Enforce { .. }) {
        refuse_any(refusals)?;
    }
    for (name, (form, _)) in &plan.remedies {
        let remedy =
            if first[name].is_of_variable() { "its initial value as bytes".to_owned() } else { form.to_string() };
        let name = symbol::readable(name);
        lowered
            .notes
            .push(format!("LLVM miscompiles `{name}`, so it is compiled with {remedy}; `--explain` shows how"));
    }
    Ok(lowered)
}
