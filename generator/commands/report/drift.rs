//! What a maintainer reads before an LLVM upgrade: first what can break, then what is new.

use super::style::BOLD;
use crate::base::text;
use crate::driving::measure::{AttributeChange, Drift};
use indexmap::IndexMap;
use std::fmt::Write;

/// How many intrinsics are named for a change of attributes, which often applies to hundreds. The JSON has them all.
const NAMES_PER_CHANGE: usize = 6;

pub fn terminal(drift: &Drift, title: &str) -> String {
    let mut out = String::new();
    let mut section = |heading: &str, count: usize, lines: Vec<String>| {
        if count > 0 {
            let _ = writeln!(out, "{BOLD}{heading} ({count}){BOLD:#}\n{}\n", text::indent(&lines.join("\n"), "  "));
        }
    };
    section("Removed", drift.removed.len(), drift.removed.clone());
    let retyped =
        drift.types.iter().map(|(name, change)| format!("{name}\n  was {}\n  now {}", change.from, change.to));
    section("Re-typed", drift.retyped.len(), retyped.collect());

    let mut groups: IndexMap<&AttributeChange, Vec<&str>> = IndexMap::new();
    drift.attributes.iter().for_each(|(name, change)| groups.entry(change).or_default().push(name));
    // Rare changes come first: one that few intrinsics share is the likeliest to matter.
    groups.sort_by(|_, a, _, b| a.len().cmp(&b.len()));
    let describe = |(change, names): (&AttributeChange, Vec<&str>)| {
        let signed = change
            .lost
            .iter()
            .map(|lost| format!("-{lost}"))
            .chain(change.gained.iter().map(|gained| format!("+{gained}")));
        let (shown, rest) = names.split_at(names.len().min(NAMES_PER_CHANGE));
        let more = if rest.is_empty() { String::new() } else { format!("\n  and {} more", rest.len()) };
        format!("{}\n  {}{more}", itertools::join(signed, " "), shown.join("\n  "))
    };
    section("Attributes changed", drift.attributes.len(), groups.into_iter().map(describe).collect());
    section("Added", drift.added.len(), drift.added.clone());

    let counts = [drift.added.len(), drift.removed.len(), drift.retyped.len(), drift.attributes.len()];
    let [added, removed, retyped, attributes] = counts;
    out + &format!(
        "{title}: {added} added, {removed} removed, {retyped} re-typed, {attributes} with other attributes\n"
    )
}
