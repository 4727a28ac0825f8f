//! Judges each kernel by what it wrote, on a GPU or on the PTX machine.

use super::bundle::{Bundle, Kernel};
use super::judge::{self, Outputs};
use rayon::prelude::*;
use std::collections::HashMap;

pub const NO_NATIVE_LOWERING: &str = "no native lowering ran to compare it with";

/// How one kernel did. The variants are ordered from the mildest to the worst.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Skipped(String),
    Passed,
    Failed(String),
}

impl Verdict {
    pub fn untrapped() -> Self {
        Self::Failed("it returned, and should have trapped".into())
    }
}

/// The outputs of each of a kernel's launches, or the verdict that it got without them.
pub type Run = Result<Vec<Outputs>, Verdict>;

/// Judges every kernel. `runs` and the verdicts are in the order of the bundle's kernels.
pub fn verdicts(bundle: &Bundle, runs: &[Run]) -> Vec<Verdict> {
    let runs: Vec<(&Kernel, &Run)> = bundle.kernels().zip(runs).collect();
    let mut native = HashMap::new();
    for (kernel, run) in runs.iter().rev().filter(|(kernel, _)| !kernel.is_emulated) {
        native.extend(run.as_ref().ok().map(|outputs| (kernel.program, outputs)));
    }
    let verdict = |(kernel, run): &(&Kernel, &Run)| match run {
        Ok(outputs) => judge(bundle, kernel, outputs, native.get(&kernel.program).copied()),
        Err(verdict) => verdict.clone(),
    };
    runs.par_iter().map(verdict).collect()
}

fn judge(bundle: &Bundle, kernel: &Kernel, outputs: &[Outputs], native: Option<&Vec<Outputs>>) -> Verdict {
    let program = &bundle.programs[kernel.program];
    let mut launches = program.launches.iter().zip(outputs).enumerate();
    let mismatch = launches.find_map(|(index, (launch, outputs))| {
        judge::mismatch(program, launch, outputs, native.map(|native| &native[index]))
    });
    match mismatch {
        Some(message) => Verdict::Failed(message),
        None if native.is_none() && judge::needs_native(program) => Verdict::Skipped(NO_NATIVE_LOWERING.into()),
        None => Verdict::Passed,
    }
}
