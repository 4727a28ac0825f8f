//! Chooses ever more conservative forms for the functions and variables that a check found miscompiled.

use super::checks::Passed;
use super::codes::{MISCOMPILED, MISCOMPILED_BY_PTXAS};
use super::job::{DEFAULT_PTXAS_LEVEL, Emit, Job};
use super::trace::refuse_any;
use crate::base::error::Result;
use crate::base::finding::{Finding, Outcome};
use crate::base::{symbol, text};
use crate::driving::worker::RemoteModule;
use crate::execution::validate::{Coverage, Miscompilation};
use crate::rewriting::Form;
use indexmap::{IndexMap, IndexSet};
use std::fmt;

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

#[derive(Clone, PartialEq)]
pub enum Culprit {
    Llvm,
    /// The ptxas of this version.
    Ptxas(String),
}

impl Culprit {
    /// The finding that quotes a counterexample.
    pub fn finding(&self, outcome: Outcome, found: &Miscompilation) -> Finding {
        let (code, subject) = match self {
            Self::Llvm => (MISCOMPILED, "the PTX".to_owned()),
            Self::Ptxas(_) => (MISCOMPILED_BY_PTXAS, format!("the machine code of {self}")),
        };
        let message = format!("{subject} {}\n{}", found.symptom, text::indent(&found.counterexample.to_string(), "  "));
        let counterexample = Some(found.counterexample.clone().into());
        Finding { counterexample, ..code.finding(outcome, found.place.clone(), message) }
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Self::Ptxas(version) = self { write!(f, "ptxas {version}") } else { f.write_str("LLVM") }
    }
}

/// What has been miscompiled so far, and what the next attempt does about it. Each key names a function or variable.
#[derive(Default)]
pub struct Remedies {
    chosen: IndexMap<String, Remedy>,
    /// The level of ptxas's optimiser, once it has been lowered for the whole module.
    lowered_level: Option<u8>,
    /// The first counterexample for each name. It is the one that is reported, since it is about the user's own code.
    first: IndexMap<String, (Culprit, Miscompilation)>,
    /// The most recent counterexample for each name, of the PTX and of the machine code.
    latest: [Vec<Miscompilation>; 2],
    /// The names that the most recent attempt is not known to get right.
    wrong: IndexSet<String>,
}

impl Remedies {
    /// The most recent counterexamples, of the PTX and of the machine code.
    pub fn counterexamples(&self) -> [&[Miscompilation]; 2] {
        self.latest.each_ref().map(Vec::as_slice)
    }

    pub fn ptxas_level(&self, job: &Job) -> Option<u8> {
        self.lowered_level.or(job.ptxas_level)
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

    /// Takes in what the checks found in an attempt.
    pub fn learn(&mut self, passed: &Passed) {
        self.wrong.clear();
        let of_machine_code = (passed.machine_coverage.as_ref())
            .map(|it| (Culprit::Ptxas(it.ptxas.clone()), &passed.wrong_machine_code, Some(&it.kernels)));
        let sides =
            [(Culprit::Llvm, &passed.miscompilations, passed.coverage.as_ref())].into_iter().chain(of_machine_code);
        for ((culprit, miscompilations, coverage), latest) in sides.zip(&mut self.latest) {
            for found in miscompilations {
                latest.retain(|earlier| earlier.global != found.global);
                latest.push(found.clone());
                self.wrong.insert(found.global.clone());
                self.first.entry(found.global.clone()).or_insert_with(|| (culprit.clone(), found.clone()));
            }
            // A form that cannot be tested has not been seen to help.
            let untested = coverage.into_iter().flat_map(Coverage::inconclusive).map(|(name, _)| name.to_owned());
            self.wrong.extend(untested.filter(|name| latest.iter().any(|earlier| earlier.global == *name)));
        }
    }

    /// Moves whatever is still wrong on to its next remedy, and says whether anything had one left.
    pub fn escalate(&mut self, job: &Job) -> bool {
        // PTX cannot ask for a level of ptxas's optimiser.
        (self.lowered_level.is_none() && self.escalate_forms()) || (job.emit == Emit::Cubin && self.lower_level())
    }

    fn escalate_forms(&mut self) -> bool {
        let first = |name: &String| &self.first[name].1;
        let next = |name: &String| {
            let remedy = match self.chosen.get(name) {
                None => all().find(|remedy| *remedy != PINNED || first(name).is_about_threads),
                // Every form restates an initial value in the same way.
                Some(_) if first(name).is_of_variable() => None,
                Some(last) => all().skip_while(|remedy| remedy != last).nth(1),
            };
            Some((name.clone(), remedy?))
        };
        let (variables, functions): (Vec<_>, Vec<_>) =
            self.wrong.iter().filter_map(next).partition(|(name, _)| first(name).is_of_variable());
        // A function may be wrong only because a variable is.
        let escalated = if variables.is_empty() { functions } else { variables };
        let has_escalated = !escalated.is_empty();
        self.chosen.extend(escalated);
        has_escalated
    }

    /// Tries the next level of ptxas instead of the forms that did not help, if only ptxas is still wrong.
    fn lower_level(&mut self) -> bool {
        let is_of_ptxas = |name: &String| self.first[name].0 != Culprit::Llvm;
        let next = self.lowered_level.unwrap_or(DEFAULT_PTXAS_LEVEL).checked_sub(1);
        let may_help = next.is_some() && !self.wrong.is_empty() && self.wrong.iter().all(is_of_ptxas);
        if may_help {
            self.chosen.retain(|name, _| !self.wrong.contains(name));
            self.lowered_level = next;
        }
        may_help
    }

    /// One finding for each miscompilation: a refusal if it is still wrong, and otherwise a repair.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.first.iter().map(|(name, (culprit, found))| {
            culprit.finding(if self.wrong.contains(name) { Outcome::Refused } else { Outcome::Repaired }, found)
        })
    }

    /// Refuses the module if anything is still wrong.
    pub fn require_all_right(&self, job: &Job) -> Result<()> {
        let way_out = |finding: &Finding| match job.emit {
            _ if finding.code == MISCOMPILED.name => "another toolchain",
            Emit::Ll | Emit::Bc => "`--emit ptx`, which can hide operands from ptxas, or another `--ptxas`",
            Emit::Ptx => "another `--ptxas`, or `--emit cubin`, which can lower ptxas's `-O`",
            Emit::Cubin => "another `--ptxas`",
        };
        let refusals = self.findings().filter(|finding| finding.outcome == Outcome::Refused);
        let explained =
            |it: Finding| format!("{it}\nNo more conservative form of it compiles right; try {}.", way_out(&it));
        refuse_any(refusals.map(explained).collect())
    }

    /// One note for each remedy that is in use.
    pub fn notes(&self) -> impl Iterator<Item = String> {
        self.first.iter().filter_map(|(name, (culprit, found))| {
            let remedy = match self.chosen.get(name) {
                Some(_) if found.is_of_variable() => "it is compiled with its initial value as bytes".to_owned(),
                Some((form, _)) => format!("it is compiled with {form}"),
                None => format!("the module is assembled with -O{}", self.lowered_level?),
            };
            Some(format!("{culprit} miscompiles `{}`, so {remedy}; `--explain` shows how", symbol::readable(name)))
        })
    }
}
