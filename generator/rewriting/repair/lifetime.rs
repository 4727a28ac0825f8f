//! `llvm.lifetime.start` and `.end` lost their size operand in LLVM 22. Older parsers crash on the new form, so it is
//! renamed in the text, and given its size once the module is loaded.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use crate::base::finding::Outcome;
use crate::languages::HIDING_PREFIX;
use crate::languages::ir::{self, Kind, Token};
use crate::rewriting::llvm::{self, Builder};
use itertools::Itertools;
use std::borrow::Cow;

pub const REPAIR: Repair = Repair {
    code: "lifetime-without-size",
    summary: "A lifetime marker without a size crashes an LLVM that expects one",
    stages: &[Stage::Early, Stage::Late],
    run,
};

const MARKER: &str = "llvm.lifetime.";

/// The size with which a lifetime marker covers its whole object.
const WHOLE_OBJECT: i64 = -1;

/// Renames the markers whose first operand is no size, if the loaded LLVM expects one.
pub fn hide_markers(source: &[u8]) -> Cow<'_, [u8]> {
    let text =
        std::str::from_utf8(source).ok().filter(|text| text.contains(MARKER) && llvm::lifetime_markers_have_size());
    let Some(text) = text else { return source.into() };
    let hide = |(name, _, first): (Token, Token, Token)| {
        if name.kind != Kind::Global || first.text != "ptr" {
            return None;
        }
        Some((name.span, format!("@{HIDING_PREFIX}{MARKER}{}", name.name().strip_prefix(MARKER)?)))
    };
    ir::splice(text, ir::lex(text).tuple_windows().filter_map(hide)).into_bytes().into()
}

fn run(job: &mut Job) -> Result<(), String> {
    for hidden in job.module.functions() {
        let Some(name) =
            hidden.name().strip_prefix(HIDING_PREFIX).filter(|name| name.starts_with(MARKER)).map(str::to_owned)
        else {
            continue;
        };
        for call in hidden.calls() {
            let Some(pointer) = call.arguments().first().copied() else { continue };
            job.found(Outcome::Repaired, call, format!("this LLVM expects a size as the first operand of `{name}`"));
            let arguments = [call.ty().integer(64).constant(WHOLE_OBJECT), pointer];
            call.replace_with(job.module.call_intrinsic(&Builder::before(call), &name, call.ty(), &arguments));
        }
        hidden.delete_if_unused();
    }
    Ok(())
}
