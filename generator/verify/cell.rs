//! One shim in one context.

use crate::base::error::Result;
use crate::dispatch::{Context, Dispatcher, Form, Outcome, Route};
use crate::emit::kernels::{self, Kernel};
use crate::emit::llvm::least_ptx;
use crate::spec::{Effects, PtxVersion, Shim, Sm, Variant};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

pub const DIFFERS: &str = "differs from its snapshot";
pub const UNRECORDED: &str = "has no snapshot yet";

/// A deliberate fault, to show that the tests can fail and that a precaution is still needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Sabotage {
    /// Call every intrinsic directly, whether or not the toolchain has it
    Direct,
    /// Leave `nomerge` off convergent calls
    NoNomerge,
}

pub struct Cell<'a> {
    pub shim: &'a Shim,
    pub context: &'a Context,
    /// The shim's own variants, then those that they call.
    pub decided: Vec<(&'a Shim, &'a Variant, Outcome)>,
    /// Whether its kernels are for `run`, which needs every combination of immediates and no branching shape.
    pub is_for_running: bool,
}

impl<'a> Cell<'a> {
    pub fn plan(
        dispatcher: Dispatcher<'a>,
        shim: &'a Shim,
        context: &'a Context,
        sabotage: Option<Sabotage>,
    ) -> Result<Self> {
        let mut decided = dispatcher.closure(shim.variants.iter().map(|variant| (shim, variant)), context)?;
        for (_, _, outcome) in decided.iter_mut().filter(|_| sabotage == Some(Sabotage::Direct)) {
            if let Outcome::Lowered(choice) = outcome {
                choice.calls.iter_mut().for_each(|call| (call.route, call.effects) = (Route::Direct, Effects::UNKNOWN));
            }
        }
        Ok(Self { shim, context, decided, is_for_running: false })
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (&'a Variant, &Outcome)> {
        self.decided[..self.shim.variants.len()].iter().map(|(_, variant, outcome)| (*variant, outcome))
    }

    /// Whether the two differ in their contexts alone.
    pub fn has_source_of(&self, other: &Self) -> bool {
        let outcomes = other.decided.iter().map(|(_, _, outcome)| outcome);
        self.shim.name == other.shim.name && self.decided.iter().map(|(_, _, outcome)| outcome).eq(outcomes)
    }

    /// The least native form among the variants that have one.
    pub fn form(&self) -> Form {
        self.outcomes().filter_map(|(_, outcome)| Some(outcome.choice()?.form)).max().unwrap_or(Form::Refused)
    }

    /// Those of every variant that is not refused.
    pub fn kernels(&self) -> Vec<Kernel<'a>> {
        let lowered = self.outcomes().filter(|(_, outcome)| outcome.choice().is_some());
        let plan = |variant| {
            if self.is_for_running { kernels::every_case(variant) } else { kernels::plan(self.shim, variant) }
        };
        lowered.flat_map(|(variant, _)| plan(variant)).collect()
    }

    /// The version for its PTX header.
    pub fn version(&self) -> PtxVersion {
        self.context.target.version_for(least_ptx(&self.decided))
    }

    /// A line for each variant that is refused.
    pub fn refusals(&self) -> String {
        let name = |variant: &Variant| match self.form() {
            Form::Refused => self.shim.name.clone(),
            _ => variant.symbol.clone(),
        };
        let lines = self.outcomes().filter_map(|(variant, outcome)| match outcome {
            Outcome::Refused { reason, .. } => Some(format!("{} {}\n", name(variant), reason.replace('\n', " "))),
            Outcome::Lowered(_) => None,
        });
        lines.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Passed,
    /// As the shim states.
    Refused,
    Failed,
    Skipped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CellResult {
    pub shim: String,
    pub toolchain: String,
    pub sm: Sm,
    pub form: Form,
    pub status: Status,
    /// Why it failed or was skipped.
    pub problems: Vec<String>,
    /// What its snapshot should hold: refusals, and the plain kernels' PTX in normal form.
    pub text: Arc<str>,
}

impl CellResult {
    pub fn new(cell: &Cell, text: String, problems: Vec<String>) -> Self {
        let status = match cell.form() {
            _ if !problems.is_empty() => Status::Failed,
            Form::Refused => Status::Refused,
            _ => Status::Passed,
        };
        let (toolchain, sm) = (cell.context.toolchain.name.clone(), cell.context.target.sm);
        Self { shim: cell.shim.name.clone(), toolchain, sm, form: cell.form(), status, problems, text: text.into() }
    }

    pub fn skipped(shim: &Shim, toolchain: &str, sm: Sm, reason: &str) -> Self {
        let (shim, toolchain, problems) = (shim.name.clone(), toolchain.to_owned(), vec![reason.to_owned()]);
        Self { shim, toolchain, sm, form: Form::Refused, status: Status::Skipped, problems, text: "".into() }
    }

    pub fn fail(&mut self, problem: String) {
        self.status = Status::Failed;
        self.problems.push(problem);
    }

    /// The failures that accepting a snapshot would not end.
    pub fn faults(&self) -> impl Iterator<Item = &str> {
        let problems = self.problems.iter().map(String::as_str);
        problems.filter(|problem| self.status == Status::Failed && ![DIFFERS, UNRECORDED].contains(problem))
    }
}

impl std::fmt::Display for CellResult {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} with {} on {}", self.shim, self.toolchain, self.sm)
    }
}
