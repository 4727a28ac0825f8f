//! A review for the terminal, and as JSON.

use super::style::{BAD, BOLD, WARNING, coloured_diff};
use crate::base::text;
use crate::commands::diff::{Change, Kind, Note, Review};
use serde_json::json;
use std::fmt::Write;

/// How much of one change is shown before the rest is only counted.
#[derive(Clone, Copy)]
pub struct Limits {
    pub items: usize,
    pub lines: usize,
}

impl Limits {
    pub const BRIEF: Self = Self { items: 8, lines: 50 };
    const NONE: Self = Self { items: usize::MAX, lines: usize::MAX };
}

/// The first `limit` items, then a count of the rest.
pub fn abridged(items: impl IntoIterator<Item = String>, limit: usize, noun: &str) -> Vec<String> {
    let mut items: Vec<String> = items.into_iter().collect();
    if items.len() > limit {
        let rest = text::count(items.split_off(limit).len(), &format!("more {noun}"));
        items.push(format!("… and {rest}"));
    }
    items
}

/// Counts the changes, as in `2 changes in 14 cells`.
pub fn tally(changes: &[Change]) -> String {
    format!("{} in {}", text::count(changes.len(), "change"), text::count(Change::cells(changes), "cell"))
}

pub fn summary(review: &Review) -> String {
    let all = text::count(review.pairs.len(), "cell");
    match &review.changes[..] {
        [] => format!("no change in {all}"),
        changes => format!("{} in {} of {all}", text::count(changes.len(), "change"), Change::cells(changes)),
    }
}

pub fn sentence(note: &Note) -> String {
    if note.detail.is_empty() { note.what.to_owned() } else { format!("{}: {}", note.what, note.detail) }
}

/// Keeps control characters from the terminal, since snapshots may come from a stranger's branch.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { ' ' } else { c }).collect()
}

pub fn terminal(review: &Review, shows_all: bool) -> String {
    let limits = if shows_all { Limits::NONE } else { Limits::BRIEF };
    let style = |kind: Kind| if kind.is_regression() { BAD.bold() } else { BOLD };
    let mut out = String::new();
    for change in review.changes.iter().filter(|change| shows_all || change.kind != Kind::Spelling) {
        let places = review.places(change).into_iter().map(|place| {
            let shims = abridged(place.shims.iter().map(|shim| (*shim).to_owned()), limits.items, "shim");
            format!("{}: {}", shims.join(", "), place.contexts)
        });
        let notes = abridged(change.notes.iter().map(sentence), limits.items, "note");
        let (cell, diff) = review.example(change);
        let example =
            (change.pairs.len() > 1 && !(diff.is_empty() && notes.is_empty())).then(|| format!("as in {cell}:"));
        let lines = abridged(places, limits.items, "group").into_iter().chain(example).chain(notes);
        let (title, cells) = (change.kind.title(), text::count(change.pairs.len(), "cell"));
        let style = style(change.kind);
        let _ = writeln!(
            out,
            "{style}{title}{style:#} ({cells})\n{}",
            text::indent(&printable(&itertools::join(lines, "\n")), "  ")
        );
        let _ = writeln!(out, "{}", coloured_diff(&printable(&abridged(diff, limits.lines, "line").join("\n"))));
    }
    for remark in &review.remarks {
        let _ = writeln!(out, "{WARNING}note{WARNING:#}: {}", printable(remark));
    }
    let _ = writeln!(out, "{BOLD}{}{BOLD:#}: {}", printable(&review.title), summary(review));
    for (kind, changes) in review.by_kind() {
        let hint = if kind == Kind::Spelling && !shows_all { " (`--all` shows it)" } else { "" };
        let style = style(kind);
        let _ = writeln!(out, "  {style}{}{style:#}: {}{hint}", kind.title(), tally(changes));
    }
    out
}

pub fn json(review: &Review) -> serde_json::Value {
    let entry = |change: &Change| {
        let (cell, diff) = review.example(change);
        json!({
            "kind": change.kind,
            "cells": change.pairs.len(),
            "notes": change.notes,
            "places": review.places(change),
            "example": { "shim": cell.shim, "toolchain": cell.toolchain, "sm": cell.sm, "diff": diff },
        })
    };
    json!({
        "title": review.title,
        "cells": review.pairs.len(),
        "changed": Change::cells(&review.changes),
        "remarks": review.remarks,
        "changes": review.changes.iter().map(entry).collect::<Vec<_>>(),
    })
}
