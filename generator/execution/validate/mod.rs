//! Looks for miscompilations: runs a module's IR and its PTX on the same made-up inputs, and compares what they do.
//!
//! This is testing, not proof. A difference is reported only where the IR allows one outcome, and the PTX gives another.

mod assembled;
mod block;
mod budget;
mod calls;
mod comparison;
mod corpus;
mod coverage;
mod describe;
mod entries;
mod events;
mod geometry;
mod input;
mod names;
mod overlap;
mod private;
mod prologue;
mod regions;
mod rounding;
mod run;
mod search;
mod strength;
mod variables;

pub use coverage::{Coverage, FunctionCoverage};
pub use input::untyped_word;

use crate::base::finding::{Counterexample, Place};
use crate::execution::eval::{self, Compile};
use crate::execution::machine;
use crate::execution::sass::MachineCode;
use crate::languages::{self, ir};
use assembled::Assembled;
use budget::{Plan, Searched};
use names::Names;
use rayon::prelude::*;
use run::Pair;
use serde::{Deserialize, Serialize};
use variables::Variables;

/// Each thread loads the whole module for itself, so only a large one is worth sharing out.
const PTX_BYTES_PER_THREAD: usize = 50_000;
const MOST_THREADS: usize = 8;

/// Something that the PTX does and the IR forbids.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Miscompilation {
    /// The kernel or exported function that is miscompiled, or the variable whose initial value is wrong.
    pub global: String,
    /// The number of inputs that were tried before the failing one. Inputs depend on the IR alone, so another
    /// compilation meets the same ones.
    round: usize,
    /// Whether a whole block ran on the failing input. Such inputs are counted apart from those of one thread.
    is_of_block: bool,
    /// Whether the difference lies in how threads meet, or in what other threads can see.
    pub is_about_threads: bool,
    /// The steps that the search had for long runs, on which its inputs depend too.
    reserve: u64,
    /// A phrase that completes "the PTX …".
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
    /// The factor by which the budget is multiplied.
    pub depth: u32,
    /// What another compilation of the same IR got wrong. Those functions are searched for longer, and count as tested
    /// only if the input that failed can be compared.
    pub earlier: &'a [Miscompilation],
}

/// Compares a module's PTX with its IR. `compile` turns a module with one call of inline PTX or of an NVVM intrinsic
/// into PTX.
pub fn validate(module: &ir::Module, ptx: &str, compile: &Compile, effort: Effort) -> Validation {
    validate_some(module, ptx, compile, effort, &|_| true)
}

/// Validates only the wanted functions. Each gets the inputs that it would get with all the others, unless they need
/// long runs.
pub fn validate_some(
    module: &ir::Module,
    ptx: &str,
    compile: &Compile,
    effort: Effort,
    is_wanted: &(dyn Fn(&str) -> bool + Sync),
) -> Validation {
    validate_sides(module, ptx, None, compile, effort, is_wanted)
}

/// Compares the machine code of the wanted kernels with their IR. Each miscompilation is on an input on which the PTX
/// agrees with the IR. Its symptom completes "the machine code …", and names the instruction.
pub fn validate_machine_code(
    module: &ir::Module,
    ptx: &str,
    code: &MachineCode,
    compile: &Compile,
    effort: Effort,
    is_wanted: &(dyn Fn(&str) -> bool + Sync),
) -> Validation {
    validate_sides(module, ptx, Some(code), compile, effort, is_wanted)
}

fn validate_sides(
    module: &ir::Module,
    ptx: &str,
    code: Option<&MachineCode>,
    compile: &Compile,
    effort: Effort,
    is_wanted: &(dyn Fn(&str) -> bool + Sync),
) -> Validation {
    let (names, sm) = (Names::new(module, ptx), languages::ptx::target_of(ptx));
    let load = |work: &mut dyn FnMut(Pair)| {
        let reference = eval::IrProgram::new(module, compile);
        let mut placer = variables::Placer::new(&reference, &names);
        let compiled = machine::PtxProgram::load(ptx, |symbol| placer.place(symbol));
        let variables = Variables::new(&reference, &compiled, placer);
        let pair = Pair { reference: &reference, compiled: &compiled, variables: &variables, sm, assembled: None };
        let assembled = code.map(|code| Assembled::new(pair, ptx, code));
        work(Pair { assembled: assembled.as_ref(), ..pair });
    };
    let run_part = |part: usize, parts: usize| {
        let (mut searched, mut of_variables) = Default::default();
        load(&mut |pair| {
            let plan = Plan::new(pair, effort);
            searched = plan.search_briefly(&|position, name| position % parts == part && is_wanted(name));
            if part == 0 && code.is_none() {
                of_variables = pair.variables.wrong_initial_values();
            }
        });
        (searched, of_variables)
    };
    let (searched, of_variables): (Vec<Searched>, Vec<Vec<_>>) =
        match (ptx.len() / PTX_BYTES_PER_THREAD).min(MOST_THREADS) {
            0 | 1 => [run_part(0, 1)].into_iter().unzip(),
            most => {
                let parts = most.min(rayon::current_num_threads());
                (0..parts).into_par_iter().map(|part| run_part(part, parts)).unzip()
            }
        };
    let mut searched = searched.into_iter().fold(Searched::default(), Searched::merged);
    // Long runs use one thread, so that each function's share of the reserve does not depend on the number of cores.
    if searched.wants_long_runs() {
        load(&mut |pair| Plan::new(pair, effort).search_at_length(&mut searched));
    }
    let mut validation = searched.into_validation();
    validation.miscompilations.splice(..0, of_variables.into_iter().flatten());
    validation
}
