//! Rewrites the text that a newer LLVM printed into text that an older one reads. It reaches LLVM only through a
//! [`Reader`].
//!
//! A rule finds the uses of one construct, and changes them only if the older LLVM fails to read a sample of it. What
//! no rule covers is left for that LLVM to reject.

mod attributes;
mod bytes;
mod comments;
mod constants;
mod debug;
mod flags;
mod instructions;
mod intrinsics;
mod metadata;
mod pass;

pub use intrinsics::has_older_spelling;

use pass::Pass;
use std::collections::{BTreeSet, HashMap};

/// The older LLVM that is to read the downgraded text.
pub trait Reader {
    /// Returns the line and column at which parsing fails, both counted from 1.
    fn parse_error(&self, module: &str) -> Option<(usize, usize)>;

    /// Whether the module parses and verifies.
    fn accepts(&self, module: &str) -> bool;

    /// Whether the LLVM recognises this declaration of `name` as an intrinsic.
    fn knows(&self, declaration: &str, name: &str) -> bool;
}

pub struct Downgraded {
    pub text: String,
    /// The names of the constructs that were respelt, dropped or expanded.
    pub constructs: BTreeSet<String>,
}

/// The rules in the order in which they run. Each sees the text that the earlier ones left.
const RULES: &[fn(&mut Pass)] = &[
    comments::drop_blocks,
    attributes::respell,
    attributes::drop_empty_groups,
    flags::drop_hints,
    constants::respell_floats,
    constants::expand_splats,
    bytes::split_pointer_casts,
    bytes::respell_types,
    instructions::respell_address_casts,
    instructions::expand_atomics,
    intrinsics::restore_alignments,
    intrinsics::respell,
    metadata::respell_weights,
    debug::respell_records,
    debug::drop_fields,
];

pub fn downgrade(text: String, reader: &dyn Reader) -> Downgraded {
    apply(text, reader, RULES.iter().copied())
}

/// Downgrades as [`downgrade`] does, and also drops the metadata attachments of instructions and functions, except
/// source locations.
pub fn downgrade_without_hints(text: String, reader: &dyn Reader) -> Downgraded {
    apply(text, reader, RULES.iter().copied().chain([metadata::drop_attachments as fn(&mut Pass)]))
}

fn apply(text: String, reader: &dyn Reader, rules: impl Iterator<Item = fn(&mut Pass)>) -> Downgraded {
    let (mut verdicts, mut constructs) = (HashMap::new(), BTreeSet::new());
    let text = rules.fold(text, |text, rule| Pass::run(text, rule, reader, &mut verdicts, &mut constructs));
    Downgraded { text, constructs }
}
