//! Looks for miscompilations: runs a module's IR and its PTX on the same made-up inputs, and compares what they do.
//!
//! This is testing, not proof. A difference is reported only where the IR allows one outcome, and the PTX gives another.

mod calls;
mod comparison;
mod coverage;
mod describe;
mod events;
mod geometry;
mod input;
mod regions;
mod run;
mod search;
mod variables;

pub use coverage::{Coverage, FunctionCoverage};

use crate::eval::{self, Compile};
use crate::finding::{Counterexample, Place};
use crate::{ir, machine};
use run::Pair;
use serde::{Deserialize, Serialize};
use variables::Variables;

/// Something that the PTX does and the IR forbids.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Miscompilation {
    /// The kernel or exported function that shows it, or the variable whose initial value is wrong.
    pub global: String,
    /// How many inputs were tried before. They depend on the IR alone, so another compilation meets the same ones.
    round: usize,
    /// Completes "the PTX …".
    pub symptom: String,
    pub place: Place,
    pub counterexample: Counterexample,
}

impl Miscompilation {
    pub fn is_of_variable(&self) -> bool {
        self.place.function.is_empty()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Validation {
    pub miscompilations: Vec<Miscompilation>,
    pub coverage: Coverage,
}

#[derive(Clone, Copy, Hash)]
pub struct Effort<'a> {
    /// Multiplies the budget.
    pub depth: u32,
    /// What another compilation of the same IR got wrong. Those functions are searched for longer, and count as tested
    /// only if the input that failed can be compared.
    pub earlier: &'a [Miscompilation],
}

/// `compile` turns a module with one call of inline PTX or of an NVVM intrinsic into PTX.
pub fn validate(module: &ir::Module, ptx: &str, compile: &Compile, effort: Effort) -> Validation {
    validate_some(module, ptx, compile, effort, &|_| true)
}

/// Each function that is wanted gets the inputs that it would get with all the others.
pub fn validate_some(
    module: &ir::Module,
    ptx: &str,
    compile: &Compile,
    effort: Effort,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Validation {
    let reference = eval::Program::new(module, compile);
    let mut placer = variables::Placer::new(&reference);
    let compiled = machine::Program::load(ptx, |symbol| placer.place(symbol));
    let variables = Variables::new(&reference, &compiled, placer);
    let pair = Pair { reference: &reference, compiled: &compiled, variables: &variables };

    let mut validation = search::search_all(pair, effort, is_wanted);
    validation.miscompilations.splice(..0, variables.wrong_initial_values());
    validation
}
