//! One shim in one context: its decisions and test kernels, and what hosts share to compile many of them.

pub mod batch;
pub mod compile;

use crate::base::error::Result;
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::Failure;
use crate::languages::PtxVersion;
use crate::shims::dispatch::{Cause, Context, Dispatcher, Form, Outcome, Route};
use crate::shims::emit::kernels::{self, Kernel};
use crate::shims::emit::llvm::least_ptx;
use crate::shims::spec::{Effects, Shim, Variant};

/// A deliberate fault, to show that the tests can fail and that a precaution is still needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Sabotage {
    /// Call every intrinsic directly, whether or not the toolchain has it
    Direct,
    /// Leave `nomerge` off convergent calls
    NoNomerge,
}

/// A cell's PTX, which holds its kernels and no other cell's.
pub type Compiled = Result<String, Failure>;

/// Cells of one toolchain that a host is to compile. None is refused.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub toolbox: &'a Toolbox,
    pub dispatcher: Dispatcher<'a>,
    /// All of the toolchain's contexts, including those that have no cell here.
    pub contexts: &'a [&'a Context],
    /// The cells, grouped by shim.
    pub cells: &'a [&'a Cell<'a>],
    pub sabotage: Option<Sabotage>,
    /// The host calls this once for each finished cell.
    pub tick: &'a (dyn Fn() + Sync),
}

pub struct Cell<'a> {
    pub shim: &'a Shim,
    pub context: &'a Context,
    /// The shim's own variants, then those that they call.
    pub decided: Vec<(&'a Shim, &'a Variant, Outcome)>,
    /// Whether the cell's kernels are for `run`, which needs every combination of immediates and no branching shape.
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
        for (_, _, outcome) in &mut decided {
            if sabotage == Some(Sabotage::Direct)
                && let Outcome::Lowered(choice) = outcome
            {
                choice.calls.iter_mut().for_each(|call| (call.route, call.effects) = (Route::Direct, Effects::UNKNOWN));
            }
        }
        Ok(Self { shim, context, decided, is_for_running: false })
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (&'a Variant, &Outcome)> {
        self.decided[..self.shim.variants.len()].iter().map(|(_, variant, outcome)| (*variant, outcome))
    }

    /// Whether the two cells differ in their contexts alone.
    pub fn has_source_of(&self, other: &Self) -> bool {
        let outcomes = other.decided.iter().map(|(_, _, outcome)| outcome);
        self.shim.name == other.shim.name && self.decided.iter().map(|(_, _, outcome)| outcome).eq(outcomes)
    }

    /// The form furthest from the native instruction, among the variants that are not refused.
    pub fn form(&self) -> Form {
        self.outcomes().filter_map(|(_, outcome)| Some(outcome.choice()?.form)).max().unwrap_or(Form::Refused)
    }

    /// The test kernels of every variant that is not refused.
    pub fn kernels(&self) -> Vec<Kernel<'a>> {
        let lowered = self.outcomes().filter(|(_, outcome)| outcome.choice().is_some());
        let plan = |variant| {
            if self.is_for_running { kernels::every_case(variant) } else { kernels::plan(self.shim, variant) }
        };
        lowered.flat_map(|(variant, _)| plan(variant)).collect()
    }

    /// The version for the cell's PTX header.
    pub fn version(&self) -> PtxVersion {
        self.context.target.version_for(least_ptx(&self.decided))
    }

    /// Why the host cannot express a variant, if the shim's file does not provide for that.
    pub fn inexpressible(&self) -> Option<&str> {
        self.outcomes().find_map(|(_, outcome)| match outcome {
            Outcome::Refused { reason, cause: Cause::Inexpressible } => Some(reason.as_str()),
            _ => None,
        })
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
