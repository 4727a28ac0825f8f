//! `ptxshim sweep` lowers a kernel for every intrinsic on every toolchain, and compares its instructions and what they
//! do with the newest LLVM's.

mod arguments;
mod calls;
mod compile;
mod constants;
mod execution;
mod instructions;
mod standard;

use crate::base::error::Result;
use crate::base::{progress, text};
use crate::driving::lower::Assembly;
use crate::driving::measure::{self, References, SampleCall};
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use crate::shims::emit::kernels;
use crate::shims::spec::{Call, Toolchain};
use calls::Chosen;
use compile::{Kernel, Source, compile};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use standard::Standard;
use std::collections::BTreeSet;

/// The most kernels in one module.
const BATCH: usize = 96;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "outcome", content = "detail", rename_all = "lowercase")]
pub enum Outcome {
    /// The kernel has the reference's instructions, and no more SASS than the native form.
    Native,
    /// The kernel has the reference's instructions, and this many more SASS instructions.
    Longer(usize),
    Refused(String),
    /// The kernel compiles, but lacks these instructions of the reference.
    Different(String),
    /// On the PTX machine the kernel behaves differently from the newest LLVM's, as this counterexample shows.
    Wrong(String),
}

/// How far the PTX machine gets with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Execution {
    Whole,
    /// One thread cannot execute the instruction with this mnemonic, so only its name and operands are compared.
    Recorded(String),
    /// Nothing is compared, for this reason.
    Impossible(String),
}

#[derive(Serialize)]
pub struct SweptCell {
    pub intrinsic: String,
    pub toolchain: String,
    pub sm: Sm,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// How many calls with constant arguments were compared.
    pub constant_calls: usize,
}

pub struct SweptCall {
    pub call: Call,
    pub execution: Execution,
    /// The call's cell for each toolchain.
    pub cells: Vec<SweptCell>,
}

#[derive(Default)]
pub struct Swept {
    pub calls: Vec<SweptCall>,
    /// The intrinsics of which no call compiles for the targets, even on the newest LLVM that has them.
    pub uncompiled: BTreeSet<String>,
}

pub struct Sample {
    pub size: usize,
    pub seed: u64,
}

pub fn run(
    toolbox: &Toolbox,
    toolchains: &[Toolchain],
    targets: &[Sm],
    patterns: &[String],
    sample: Option<Sample>,
) -> Result<Swept> {
    let Some(host) = toolchains.first().map(|toolchain| toolchain.host) else { return Ok(Swept::default()) };
    let references = References::new(toolbox, true)?;
    let newest = references.newest()?;
    let ptxas = toolbox.project.matrix.ptxas.clone();
    let native = Toolchain { name: newest.id(), host, front: newest.clone(), backend: newest.clone(), ptxas };

    let Chosen { by_target, uncompiled } = calls::choose(&references, targets, patterns, sample)?;
    let mut swept = Swept { calls: Vec::new(), uncompiled };
    for (sm, samples) in by_target {
        let context = |toolchain| measure::context(toolbox, toolchain, sm);
        let (native, contexts) = (context(&native)?, toolchains.iter().map(context).collect::<Result<Vec<_>>>()?);
        let bar = progress::bar(format!("Sweeping {} on {sm}", text::count(samples.len(), "call")), samples.len());
        let batches = batches(&samples)
            .into_par_iter()
            .map(|batch| sweep_batch(toolbox, &native, &contexts, &batch).inspect(|_| bar.inc(batch.len() as u64)));
        swept.calls.extend(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    }
    Ok(swept)
}

/// Splits the calls into modules. One module cannot declare an intrinsic with both its old types and its new ones.
fn batches(samples: &[SampleCall]) -> Vec<Vec<&SampleCall>> {
    let mut batches: Vec<Vec<&SampleCall>> = Vec::new();
    for sample in samples {
        match batches.last_mut() {
            Some(batch) if batch.len() < BATCH && batch.iter().all(|other| other.call.name != sample.call.name) => {
                batch.push(sample);
            }
            _ => batches.push(vec![sample]),
        }
    }
    batches
}

fn sweep_batch(
    toolbox: &Toolbox,
    native: &Context,
    contexts: &[Context],
    samples: &[&SampleCall],
) -> Result<Vec<SweptCall>> {
    let source = |(index, sample): (usize, &&SampleCall)| {
        let name = format!("kernel{index}");
        Source { text: kernels::for_intrinsic(&name, &sample.call), name }
    };
    let sources = samples.iter().enumerate().map(source).collect_vec();
    let compile_on = |context| compile(toolbox, context, &sources.iter().collect_vec(), Assembly::OnDemand);
    let (natives, compiled) = (compile_on(native)?, contexts.iter().map(compile_on).collect::<Result<Vec<_>>>()?);

    let newest_first = contexts.iter().zip(&compiled).sorted_by_key(|(context, _)| context.backend.major).rev();
    let standard = |index: usize| {
        let mut columns = [&natives].into_iter().chain(newest_first.clone().map(|(_, kernels)| kernels));
        let kernel = columns.find_map(|kernels| kernels[index].as_ref().ok())?;
        Some(Standard::new(&samples[index].call, kernel))
    };
    let standards = (0..samples.len()).map(standard).collect_vec();
    let without_cells = |(sample, standard): (&&SampleCall, &Option<Standard>)| SweptCall {
        call: sample.call.clone(),
        execution: match standard {
            Some(standard) => standard.execution.clone(),
            None => Execution::Impossible("no toolchain compiles it".to_owned()),
        },
        cells: Vec::new(),
    };
    let mut swept = samples.iter().zip(&standards).map(without_cells).collect_vec();

    for (context, kernels) in contexts.iter().zip(&compiled) {
        let (sm, mut folded) = (context.target.sm, compile_with_constants(toolbox, context, kernels, &standards)?);
        for (index, (sample, kernel)) in samples.iter().zip(kernels).enumerate() {
            let (standard, folded) = (standards[index].as_ref(), folded[index].take());
            let outcome = match (kernel, &folded) {
                (Err(reason), _) => Outcome::Refused(reason.clone()),
                (_, Some(Err(reason))) => Outcome::Refused(format!("with constant arguments, {reason}")),
                (Ok(kernel), folded) => {
                    let misfolds = |standard: &Standard| standard.refute_folding(folded.as_ref()?.as_ref().ok()?);
                    match standard.and_then(|standard| standard.refute(kernel).or_else(|| misfolds(standard))) {
                        Some(counterexample) => Outcome::Wrong(counterexample),
                        None => {
                            let is_executed = swept[index].execution == Execution::Whole;
                            instructions::compare(sample, sm, natives[index].as_ref().ok(), kernel, is_executed)
                        }
                    }
                }
            };
            let constant_calls = folded.and_then(Result::ok).and(standard).map_or(0, Standard::calls_with_constants);
            let (intrinsic, toolchain) = (sample.call.name.clone(), context.toolchain.name.clone());
            swept[index].cells.push(SweptCell { intrinsic, toolchain, sm, outcome, constant_calls });
        }
    }
    Ok(swept)
}

/// Compiles each call's kernel with constants. A call gets `None` if it has no such kernel or is back-ported, since an
/// LLVM folds only what it knows.
fn compile_with_constants(
    toolbox: &Toolbox,
    context: &Context,
    plain: &[Result<Kernel, String>],
    standards: &[Option<Standard>],
) -> Result<Vec<Option<Result<Kernel, String>>>> {
    let sources = Vec::from_iter(plain.iter().zip(standards).map(|(kernel, standard)| match (kernel, standard) {
        (Ok(kernel), Some(standard)) if !kernel.is_back_ported => standard.with_constants.as_ref(),
        _ => None,
    }));
    // ptxas rejects some constants, such as the number of a barrier that no GPU has.
    let compiled = compile(toolbox, context, &sources.iter().flatten().copied().collect_vec(), Assembly::Deferred)?;
    let mut compiled = compiled.into_iter();
    Ok(sources.iter().map(|source| source.and_then(|_| compiled.next())).collect())
}
