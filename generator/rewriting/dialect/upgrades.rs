//! Keeps from the parser the old intrinsics that some LLVMs upgrade wrongly. `lower` then back-ports or corrects them.

use super::Changes;
use super::atomics::rename;
use crate::languages::HIDING_PREFIX;
use crate::languages::ir::{self, ItemKind, Kind, Token, bitcode};
use std::borrow::Cow;

const INTRINSIC: &str = "llvm.nvvm.";

/// The prefix that hides an intrinsic from the parser. It has the length of [`INTRINSIC`], since the names in bitcode
/// must keep their offsets.
const SHIELD: &str = "ptxshim.u.";

/// The absolute values that wrap for the least integer. LLVM 23 upgrades them to an `llvm.abs` that gives poison for
/// it.
pub const ABSOLUTE_VALUES: [&str; 2] = ["llvm.nvvm.abs.i", "llvm.nvvm.abs.ll"];

/// The `bfloat` intrinsics that at first took integers, as their `x2` forms did. The upgrade to `bfloat` crashes at a
/// module's second call.
pub const RETYPED_TO_BFLOAT: [&str; 12] = [
    "llvm.nvvm.abs.bf16",
    "llvm.nvvm.neg.bf16",
    "llvm.nvvm.fma.rn.bf16",
    "llvm.nvvm.fma.rn.relu.bf16",
    "llvm.nvvm.fmax.bf16",
    "llvm.nvvm.fmax.nan.bf16",
    "llvm.nvvm.fmax.xorsign.abs.bf16",
    "llvm.nvvm.fmax.nan.xorsign.abs.bf16",
    "llvm.nvvm.fmin.bf16",
    "llvm.nvvm.fmin.nan.bf16",
    "llvm.nvvm.fmin.xorsign.abs.bf16",
    "llvm.nvvm.fmin.nan.xorsign.abs.bf16",
];

/// Only an LLVM can read a declaration's type from bitcode, so the producer's version tells which type an intrinsic
/// has.
const FIRST_LLVM_WITH_BFLOAT_INTRINSICS: u64 = 17;

fn faulty_names(source: &[u8]) -> Vec<String> {
    if let Some(producer) = bitcode::producer(source) {
        let retyped = if producer < FIRST_LLVM_WITH_BFLOAT_INTRINSICS { &RETYPED_TO_BFLOAT[..] } else { &[] };
        return ABSOLUTE_VALUES.iter().chain(retyped).map(|name| (*name).to_owned()).collect();
    }
    let text = std::str::from_utf8(source).unwrap_or_default();
    if !text.contains("llvm.nvvm.abs.") && !text.contains(".bf16") {
        return Vec::new();
    }
    let faulty = |declaration: ir::Item| {
        let name = declaration.global_name()?;
        let takes_integers = declaration.tokens().any(|token| matches!(token.text, "i16" | "i32"));
        let is_retyped = takes_integers && RETYPED_TO_BFLOAT.contains(&name.trim_end_matches("x2"));
        (is_retyped || ABSOLUTE_VALUES.contains(&&*name)).then(|| name.into_owned())
    };
    ir::items(text).into_iter().filter(|item| item.kind == ItemKind::Declaration).filter_map(faulty).collect()
}

/// Renames the wrongly upgraded intrinsics in text or bitcode, so that the parser leaves them alone.
pub fn shield(mut source: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    for name in faulty_names(&source) {
        if let Cow::Owned(renamed) = rename(&source, &name, &name.replacen(INTRINSIC, SHIELD, 1)) {
            source = renamed.into();
        }
    }
    source
}

pub fn is_shielded(function: &str) -> bool {
    function.starts_with(SHIELD)
}

/// Gives each shielded intrinsic in a line the usual name of a hidden intrinsic.
pub fn translate(line: &[Token], changes: &mut Changes) {
    let shielded = line.iter().filter(|token| token.kind == Kind::Global && is_shielded(&token.name()));
    let hidden = format!("{HIDING_PREFIX}{INTRINSIC}");
    changes.edits.extend(shielded.map(|token| (token.span, token.text.replacen(SHIELD, &hidden, 1))));
}
