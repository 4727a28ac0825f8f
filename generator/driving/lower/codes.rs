//! The codes of the findings that belong to no repair and no revert. They never change.

use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome, Place};
use crate::rewriting::REPAIR_CODES;
use crate::shims::spec::{Revert, unknown};

#[derive(Clone, Copy)]
pub struct Code<'a> {
    pub name: &'a str,
    pub summary: &'a str,
}

impl Code<'_> {
    pub fn finding(self, outcome: Outcome, place: Place, message: String) -> Finding {
        Finding { code: self.name.to_owned(), outcome, message, place, counterexample: None }
    }
}

macro_rules! codes {
    ($($constant:ident = $name:literal: $summary:literal;)*) => {
        $(pub const $constant: Code = Code { name: $name, summary: $summary };)*
        const OWN: &[Code] = &[$($constant),*];
    };
}

codes! {
    SOURCE_ERROR = "source-error": "The host's compiler finds an error in the source";
    UNREADABLE_IR = "unreadable-ir": "The module is damaged, or uses what this LLVM has no spelling for";
    INVALID_IR = "invalid-ir": "LLVM's verifier rejects the module";
    WRONG_TRIPLE = "wrong-triple": "The module is for another target than nvptx64";
    UNLINKABLE_LIBRARY = "unlinkable-library": "A library cannot be read, or clashes with another";
    UNDEFINED_FUNCTION = "undefined-function": "A function is called, and defined nowhere";
    UNDEFINED_VARIABLE = "undefined-variable": "A variable is used, and defined nowhere";
    SHIM_MISUSED = "shim-misused": "A shim is unknown, is refused on the target, or is called against its contract";
    INTRINSIC_UNKNOWN = "intrinsic-unknown": "The back end does not know an intrinsic, and would emit a call of an external function";
    INTRINSIC_UNSELECTED = "intrinsic-unselected": "The back end knows an intrinsic, but cannot compile it for the target";
    INTRINSIC_RETYPED = "intrinsic-retyped": "An intrinsic has other types in this LLVM";
    INTRINSIC_MISCOMPILED = "intrinsic-miscompiled": "LLVM or ptxas gets an intrinsic wrong even where it stands alone";
    INTRINSIC_UNAVAILABLE = "intrinsic-unavailable": "The target lacks an intrinsic's instruction, or no LLVM has the intrinsic";
    IMMEDIATE_NOT_FOLDED = "immediate-not-folded": "An immediate is constant only after optimisation, so the verifier rejects the call";
    IMMEDIATE_AT_RUN_TIME = "immediate-at-run-time": "An immediate is known only at run time";
    PTXAS_REJECTS = "ptxas-rejects": "ptxas does not accept the PTX";
    PTXAS_WARNS = "ptxas-warns": "ptxas accepts the PTX, with a warning that the code may not do what it says";
    UNVERIFIED = "unverified": "There is no ptxas to check the PTX with";
    COMPILER_FAILURE = "compiler-failure": "The compiler aborts, crashes or hangs, for a reason that has no other code";
    MISCOMPILED = "miscompiled": "On some input, the PTX does what the IR forbids";
    MISCOMPILED_BY_PTXAS = "miscompiled-by-ptxas": "On some input, the PTX is right and the machine code does what the IR forbids";
    UNTESTED = "untested": "Validation could not compare a function's PTX, or a kernel's machine code, with its IR";
    UNKNOWN_SM = "unknown-sm": "The back end does not know the target, and would compile for a far older GPU";
    PTX_VERSION_TOO_LOW = "ptx-version-too-low": "The code needs a later PTX version than the back end's default for the target, or than its newest";
    DOWNGRADED = "downgraded": "The module is written for a newer LLVM, and is rewritten for this one";
    CUDA_ATOMICS_FENCED = "cuda-atomics-fenced": "Clang wrote CUDA's relaxed atomics as sequentially consistent ones, and no dialect was chosen";
    LINE_TABLES_DEBUG = "line-tables-debug": "The back end takes line tables for a debug build, which switches ptxas's optimiser off";
    UPGRADED_ON_PARSE = "upgraded-on-parse": "An old spelling works in a file, but not in IR that is built in memory";
}

/// The codes of the reverts, the repairs and the rest.
pub fn all(reverts: &[Revert]) -> Vec<Code<'_>> {
    let reverts = reverts.iter().map(|revert| Code { name: &revert.name, summary: &revert.reason });
    let repairs = REPAIR_CODES.iter().map(|(name, summary)| Code { name, summary });
    reverts.chain(repairs).chain(OWN.iter().copied()).collect()
}

/// The codes that [`Job::off`](super::Job::off) may hold. With all of them, a module is compiled as it is.
pub fn switchable(reverts: &[Revert]) -> Vec<String> {
    let repairs = REPAIR_CODES.iter().map(|(name, _)| name.to_string());
    reverts.iter().map(|revert| revert.name.clone()).chain(repairs).collect()
}

/// The switchable codes that are not in `wanted`.
pub fn all_but(reverts: &[Revert], wanted: &[String]) -> Vec<String> {
    switchable(reverts).into_iter().filter(|code| !wanted.contains(code)).collect()
}

/// Fails unless `known` holds each of the names. `what` says what kind of name they are.
pub fn require_known(what: &str, names: &[String], known: &[impl AsRef<str>]) -> Result<()> {
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let wrong = names.iter().find(|name| !known.contains(&name.as_str()));
    wrong.map_or(Ok(()), |wrong| Err(Error::new(unknown(what, wrong, &known))))
}
