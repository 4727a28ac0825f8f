//! Lowers a kernel for every intrinsic of the newest LLVM on every toolchain, and compares it with the native form.

use crate::base::batch::bisect_batch;
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::dispatch::Context;
use crate::emit::kernels;
use crate::finding::Finding;
use crate::lower::{self, Job};
use crate::measure::{self, References, SampleCall, opcodes};
use crate::ptx;
use crate::spec::{Sm, Toolchain};
use crate::toolchain::{Toolbox, machine_code};
use rayon::prelude::*;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use wildmatch::WildMatch;

/// Kernels to a module. A module that is refused is bisected to find the kernel at fault.
const BATCH: usize = 96;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "outcome", content = "detail", rename_all = "lowercase")]
pub enum Outcome {
    /// The reference's instructions, in no more SASS than the native form.
    Native,
    /// The reference's instructions, in this many more SASS instructions.
    Longer(usize),
    Refused(String),
    /// It compiles, and lacks these instructions of the reference's.
    Different(String),
}

#[derive(Serialize)]
pub struct SweptCell {
    pub intrinsic: String,
    pub toolchain: String,
    pub sm: Sm,
    #[serde(flatten)]
    pub outcome: Outcome,
}

pub struct Sample {
    pub size: usize,
    pub seed: u64,
}

/// What one kernel became.
struct Compiled {
    /// PTX opcodes and special registers.
    words: BTreeSet<String>,
    sass: Vec<String>,
}

pub fn run(
    toolbox: &Toolbox,
    toolchains: &[Toolchain],
    targets: &[Sm],
    patterns: &[String],
    sample: Option<Sample>,
) -> Result<Vec<SweptCell>> {
    let Some(host) = toolchains.first().map(|toolchain| toolchain.host) else { return Ok(Vec::new()) };
    let references = References::new(toolbox, true)?;
    let newest = references.newest()?;
    let listed = measure::list_intrinsics(toolbox, newest)?;
    let is_chosen =
        |name: &str| patterns.is_empty() || patterns.iter().any(|pattern| WildMatch::new(pattern).matches(name));
    let mut intrinsics: Vec<_> = listed.iter().filter(|intrinsic| is_chosen(&intrinsic.name)).collect();
    if let Some(Sample { size, seed }) = sample {
        intrinsics
            .sort_by_cached_key(|intrinsic| Digest::of_bytes(format!("{seed} {}", intrinsic.name).as_bytes()).hex());
        intrinsics.truncate(size);
    }

    // Each is swept on the newest target that has it.
    let mut by_target: BTreeMap<Sm, Vec<SampleCall>> = BTreeMap::new();
    for &sm in [targets.last(), targets.first()].into_iter().flatten().collect::<indexmap::IndexSet<_>>() {
        progress::note(format!("Compiling {} on {newest} for {sm}", text::count(intrinsics.len(), "intrinsic")));
        let found = measure::sample_calls(&references, newest, &intrinsics, &[sm])?;
        let compiled: BTreeSet<&str> = found
            .iter()
            .filter_map(|sample| measure::base_of(&listed, &sample.call.name))
            .map(|base| &*base.name)
            .collect();
        intrinsics.retain(|intrinsic| !compiled.contains(&*intrinsic.name));
        by_target.insert(sm, found);
    }

    let mut cells = Vec::new();
    for (sm, samples) in by_target.iter().filter(|(_, samples)| !samples.is_empty()) {
        let native_toolchain = Toolchain {
            name: newest.id(),
            host,
            front: newest.clone(),
            backend: newest.clone(),
            ptxas: toolbox.project.matrix.ptxas.clone(),
        };
        let native = compile_all(toolbox, &measure::context(toolbox, &native_toolchain, *sm)?, samples)?;
        for toolchain in toolchains {
            let compiled = compile_all(toolbox, &measure::context(toolbox, toolchain, *sm)?, samples)?;
            cells.extend(samples.iter().zip(native.iter().zip(compiled)).map(|(sample, (native, compiled))| {
                SweptCell {
                    intrinsic: sample.call.name.clone(),
                    toolchain: toolchain.name.clone(),
                    sm: *sm,
                    outcome: compiled.map_or_else(Outcome::Refused, |compiled| {
                        compare(sample, *sm, native.as_ref().ok(), &compiled)
                    }),
                }
            }));
        }
    }
    Ok(cells)
}

fn compare(sample: &SampleCall, sm: Sm, native: Option<&Compiled>, compiled: &Compiled) -> Outcome {
    let code = sample.facts.targets[&sm].as_ref().and_then(|derived| derived.code.as_deref()).unwrap_or_default();
    let registers = code.split([' ', ',', ';']).filter(|word| word.starts_with('%')).map(str::to_owned);
    // The optimiser may have folded some of them into the kernel's loads and stores, on the reference too.
    let is_missing =
        |word: &String| !compiled.words.contains(word) && native.is_none_or(|native| native.words.contains(word));
    let missing: BTreeSet<String> =
        opcodes(code).iter().map(|opcode| canonical_opcode(opcode)).chain(registers).filter(is_missing).collect();
    let sorted = |sass: &[String]| sass.iter().cloned().collect::<BTreeSet<_>>();
    match native {
        // Other PTX that ptxas turns into the same machine instructions is only another spelling.
        _ if !missing.is_empty() && native.is_none_or(|native| sorted(&native.sass) != sorted(&compiled.sass)) => {
            Outcome::Different(itertools::join(missing, ", "))
        }
        Some(native) if compiled.sass.len() > native.sass.len() => {
            Outcome::Longer(compiled.sass.len() - native.sass.len())
        }
        _ => Outcome::Native,
    }
}

/// LLVM 21 began to write `.b32` where the type makes no difference, and for two 16-bit lanes.
fn canonical_opcode(opcode: &str) -> String {
    const UNTYPED: [&str; 6] = ["ld.", "ldu.", "st.", "selp.", "setp.eq.s", "setp.ne.s"];
    match opcode.rsplit_once('.').filter(|_| UNTYPED.iter().any(|start| opcode.starts_with(start))) {
        Some((stem, ty)) if ty.ends_with("16") && stem.ends_with(".v2") => {
            format!("{}.b32", stem.trim_end_matches(".v2"))
        }
        Some((stem, ty)) => format!("{stem}.b{}", &ty[1..]),
        None => opcode.to_owned(),
    }
}

fn compile_all(toolbox: &Toolbox, context: &Context, samples: &[SampleCall]) -> Result<Vec<Result<Compiled, String>>> {
    let bar = progress::bar(format!("Lowering {} with {context}", text::count(samples.len(), "call")), samples.len());
    let batches = samples.par_chunks(BATCH).map(|batch| {
        bisect_batch(batch, &|part| compile(toolbox, context, part)).inspect(|_| bar.inc(batch.len() as u64))
    });
    Ok(batches.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// `None` if several are refused together.
fn compile(
    toolbox: &Toolbox,
    context: &Context,
    samples: &[SampleCall],
) -> Result<Option<Vec<Result<Compiled, String>>>> {
    let name = |index: usize| format!("kernel{index}");
    let source: String =
        samples.iter().enumerate().map(|(index, sample)| kernels::for_intrinsic(&name(index), &sample.call)).collect();
    let (lowered, trace) = lower::lower(toolbox, context, &Job::new("the kernel", source.as_bytes()));
    let text = match lowered {
        Ok(lowered) => lowered.text(),
        Err(error) if !error.is_refusal() => return Err(error),
        Err(_) if samples.len() == 1 => {
            let reason = trace.refusals().next().map(Finding::summary).unwrap_or_default();
            return Ok(Some(vec![Err(reason)]));
        }
        Err(_) => return Ok(None),
    };
    let (module, mut sass) =
        (ptx::Listing::parse(&text), machine_code(toolbox, &context.toolchain.ptxas, &text, context.target.sm)?);
    let compiled = |index: usize| {
        let instructions = module.function(&name(index)).into_iter().flat_map(ptx::Function::instructions);
        let words = instructions.flat_map(|instruction| {
            instruction.operands.iter().map(|word| (*word).to_owned()).chain([canonical_opcode(instruction.opcode)])
        });
        Ok(Compiled {
            words: words.collect(),
            sass: sass.remove(&name(index)).ok_or("the kernel has no machine code")?,
        })
    };
    Ok(Some((0..samples.len()).map(compiled).collect()))
}
