//! Chooses ever more conservative forms for the functions and variables that a check found miscompiled.

use super::codes::{Code, MISCOMPILED};
use super::trace::refuse_any;
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome};
use crate::base::{symbol, text};
use crate::driving::worker::RemoteModule;
use crate::execution::validate::{Coverage, Miscompilation};
use crate::rewriting::Form;
use indexmap::{IndexMap, IndexSet};

#[derive(Clone, Copy, PartialEq)]
pub enum When {
    /// Rewrites before the optimiser, to keep it from going wrong.
    BeforeOptimiser,
    BeforeBackEnd,
}

type Remedy = (Form, When);

/// This remedy costs next to nothing, and helps only with what other threads see. It is applied again before the
/// back end, since the optimiser makes new dead ends.
const PINNED: Remedy = (Form::Pinned, When::BeforeOptimiser);

/// Every remedy, the cheapest first.
fn all() -> impl Iterator<Item = Remedy> {
    let others = Form::ALL.iter().filter(|form| **form != Form::Pinned).map(|form| (*form, When::BeforeBackEnd));
    [PINNED].into_iter().chain(others).chain([(Form::Unoptimised, When::BeforeOptimiser)])
}

/// What has been miscompiled so far, and what the next attempt does about it. Each key names a function or variable.
#[derive(Default)]
pub struct Remedies {
    chosen: IndexMap<String, Remedy>,
    /// The first counterexample for each name. It is the one that is reported, since it is about the user's own code.
    first: IndexMap<String, Miscompilation>,
    /// The most recent counterexample for each name.
    latest: Vec<Miscompilation>,
    /// The names that the most recent PTX is not known to get right.
    wrong: IndexSet<String>,
}

impl Remedies {
    pub fn counterexamples(&self) -> &[Miscompilation] {
        &self.latest
    }

    /// Rewrites the functions and variables whose remedy is due now.
    pub fn apply(&self, module: &mut RemoteModule, now: When) -> Result<()> {
        for remedy @ (form, _) in all().filter(|remedy| remedy.1 == now || *remedy == PINNED) {
            let names = self.chosen.iter().filter(|(_, chosen)| **chosen == remedy).map(|(name, _)| name.clone());
            let names = Vec::from_iter(names);
            if !names.is_empty() {
                module.make_conservative(names, form)?;
            }
        }
        Ok(())
    }

    /// Takes in what the checks found in an attempt's PTX.
    pub fn learn(&mut self, miscompilations: Vec<Miscompilation>, coverage: Option<&Coverage>) {
        self.wrong.clear();
        for found in miscompilations {
            self.latest.retain(|earlier| earlier.global != found.global);
            self.latest.push(found.clone());
            self.wrong.insert(found.global.clone());
            self.first.entry(found.global.clone()).or_insert(found);
        }
        // A form that cannot be tested has not been seen to help.
        let untested = coverage.into_iter().flat_map(Coverage::inconclusive).map(|(name, _)| name.to_owned());
        self.wrong.extend(untested.filter(|name| self.first.contains_key(name)));
    }

    /// Moves whatever is still wrong on to its next remedy, and says whether anything had one left.
    pub fn escalate(&mut self) -> bool {
        let next = |name: &String| {
            let remedy = match self.chosen.get(name) {
                None => all().find(|remedy| *remedy != PINNED || self.first[name].is_about_threads),
                // Every form restates an initial value in the same way.
                Some(_) if self.first[name].is_of_variable() => None,
                Some(last) => all().skip_while(|remedy| remedy != last).nth(1),
            };
            Some((name.clone(), remedy?))
        };
        let (variables, functions): (Vec<_>, Vec<_>) =
            self.wrong.iter().filter_map(next).partition(|(name, _)| self.first[name].is_of_variable());
        // A function may be wrong only because a variable is.
        let escalated = if variables.is_empty() { functions } else { variables };
        let has_escalated = !escalated.is_empty();
        self.chosen.extend(escalated);
        has_escalated
    }

    /// One finding for each miscompilation: a refusal if it is still wrong, and otherwise a repair.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.first.iter().map(|(name, found)| {
            let outcome = if self.wrong.contains(name) { Outcome::Refused } else { Outcome::Repaired };
            finding(MISCOMPILED, outcome, "the PTX", found)
        })
    }

    /// Refuses the module if anything is still wrong.
    pub fn require_all_right(&self) -> Result<()> {
        let refusals = self.findings().filter(|finding| finding.outcome == Outcome::Refused);
        let way_out = "No more conservative form of it compiles right; try another toolchain.";
        refuse_any(refusals.map(|finding| format!("{finding}\n{way_out}")).collect())
    }

    /// One note for each remedy that is in use.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.chosen.iter().map(|(name, (form, _))| {
            let is_variable = self.first[name].is_of_variable();
            let remedy = if is_variable { "its initial value as bytes".to_owned() } else { form.to_string() };
            let name = symbol::readable(name);
            format!("LLVM miscompiles `{name}`, so it is compiled with {remedy}; `--explain` shows how")
        })
    }
}

/// The finding that quotes a counterexample. `subject` names the code that is wrong.
pub fn finding(code: Code, outcome: Outcome, subject: &str, found: &Miscompilation) -> Finding {
    let message = format!("{subject} {}\n{}", found.symptom, text::indent(&found.counterexample.to_string(), "  "));
    let counterexample = Some(found.counterexample.clone().into());
    Finding { counterexample, ..code.finding(outcome, found.place.clone(), message) }
}
