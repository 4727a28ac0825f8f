//! Compares the instructions of a call's kernel with those of the native form.

use super::Outcome;
use super::compile::Kernel;
use crate::driving::measure::{SampleCall, opcodes};
use crate::languages::{Sm, ptx};
use crate::shims::spec::Effects;
use std::collections::BTreeSet;

/// The function's opcodes and operands, among which are its special registers.
pub fn words(function: &ptx::Function) -> BTreeSet<String> {
    let words = function.instructions().flat_map(|instruction| {
        instruction.operands.iter().map(|word| (*word).to_owned()).chain([canonical_opcode(instruction.opcode)])
    });
    words.collect()
}

/// Compares a kernel's instructions with the reference's. `is_executed` says that the machine has run the whole of both
/// kernels, and found them alike.
pub fn compare(sample: &SampleCall, sm: Sm, native: Option<&Kernel>, compiled: &Kernel, is_executed: bool) -> Outcome {
    let code = sample.facts.targets[&sm].as_ref().and_then(|derived| derived.code.as_deref()).unwrap_or_default();
    let registers = code.split([' ', ',', ';']).filter(|word| word.starts_with('%')).map(str::to_owned);
    // The optimiser may have folded some instructions into the kernel's loads and stores, in the reference too.
    let is_missing =
        |word: &String| !compiled.words.contains(word) && native.is_none_or(|native| native.words.contains(word));
    let missing: BTreeSet<String> =
        opcodes(code).iter().map(|opcode| canonical_opcode(opcode)).chain(registers).filter(is_missing).collect();
    let sorted = |sass: &[String]| sass.iter().cloned().collect::<BTreeSet<_>>();
    // One thread cannot show a scope or an ordering, but it shows all that a pure call does.
    let is_settled = is_executed && sample.facts.effects == Effects::default();
    let is_suspect = !missing.is_empty() && !is_settled;
    match native {
        // Other PTX that ptxas turns into the same machine instructions is only another spelling.
        _ if is_suspect && native.is_none_or(|native| sorted(&native.sass) != sorted(&compiled.sass)) => {
            Outcome::Different(itertools::join(missing, ", "))
        }
        Some(native) if compiled.sass.len() > native.sass.len() => {
            Outcome::Longer(compiled.sass.len() - native.sass.len())
        }
        _ => Outcome::Native,
    }
}

/// Drops the differences of spelling from an opcode. LLVM 21 began to write `.b32` where the type makes no difference,
/// and for two 16-bit lanes.
fn canonical_opcode(opcode: &str) -> String {
    const UNTYPED: [&str; 6] = ["ld.", "ldu.", "st.", "selp.", "setp.eq.s", "setp.ne.s"];
    if !UNTYPED.iter().any(|start| opcode.starts_with(start)) {
        return opcode.to_owned();
    }
    match opcode.rsplit_once('.') {
        Some((stem, ty)) if ty.ends_with("16") && stem.ends_with(".v2") => {
            format!("{}.b32", stem.trim_end_matches(".v2"))
        }
        Some((stem, ty)) => format!("{stem}.b{}", &ty[1..]),
        None => opcode.to_owned(),
    }
}
