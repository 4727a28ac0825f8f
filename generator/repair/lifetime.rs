//! `llvm.lifetime.start` and `.end` lost their size operand in LLVM 22. Older parsers crash on the new form, so it is
//! renamed in the text, and given its size once the module is loaded.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::listing;
use crate::finding::Outcome;
use crate::llvm;
use std::borrow::Cow;

pub const REPAIR: Repair = Repair {
    code: "lifetime-without-size",
    summary: "A lifetime marker without a size crashes an LLVM that expects one",
    stages: &[Stage::Early, Stage::Late],
    run,
};

const MARKER: &str = "llvm.lifetime.";
const HIDDEN: &str = "ptxshim.lifetime.";

/// Renames the markers whose first operand is no size, if the loaded LLVM expects one.
pub fn hide_markers(source: &[u8]) -> Cow<'_, [u8]> {
    let text =
        std::str::from_utf8(source).ok().filter(|text| text.contains(MARKER) && llvm::lifetime_markers_have_size());
    let Some(text) = text else { return source.into() };
    let pieces: Vec<&str> = listing::pieces(text).collect();
    let hide = |(index, piece): (usize, &&str)| {
        let first_type = || pieces[index + 1..].iter().find(|next| !next.trim().is_empty() && **next != "(");
        match piece.strip_prefix('@').and_then(|name| name.strip_prefix(MARKER)) {
            Some(rest) if first_type() == Some(&"ptr") => format!("@{HIDDEN}{rest}"),
            _ => (*piece).to_owned(),
        }
    };
    pieces.iter().enumerate().map(hide).collect::<String>().into_bytes().into()
}

fn run(job: &mut Job) -> Result<(), String> {
    for hidden in job.module.functions() {
        let Some(name) = hidden.name().strip_prefix(HIDDEN).map(|rest| format!("{MARKER}{rest}")) else { continue };
        for call in hidden.calls() {
            let Some(pointer) = call.arguments().first().copied() else { continue };
            job.found(Outcome::Repaired, call, format!("this LLVM expects a size as the first operand of `{name}`"));
            let whole_object = job.module.minus_one();
            let marker = job.module.declare(&name, call.ty(), &[whole_object.ty(), pointer.ty()]);
            call.replace_with(call.call_before(marker, &[whole_object, pointer]));
        }
        hidden.delete_if_unused();
    }
    Ok(())
}
