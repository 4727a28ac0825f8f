//! Where each revert and repair is needed, and where it can go.

use super::style::{BOLD, WARNING};
use crate::base::text;
use crate::commands::test::proof::{ProofCell, Remedy};
use crate::driving::measure::Grid;
use itertools::Itertools;
use serde_json::json;
use std::collections::BTreeMap;
use std::fmt::Write;

/// The cells of one revert or repair.
struct Proved<'a>(Vec<&'a ProofCell>);

impl<'a> Proved<'a> {
    fn each(cells: &'a [ProofCell]) -> BTreeMap<(Remedy, &'a str), Self> {
        let mut groups = BTreeMap::new();
        cells.iter().for_each(|cell| groups.entry((cell.remedy, &*cell.code)).or_insert(Self(Vec::new())).0.push(cell));
        groups
    }

    fn with(&self, is_applied: bool, is_needed: bool) -> Vec<&'a ProofCell> {
        self.0.iter().copied().filter(|cell| (cell.is_applied, cell.is_needed) == (is_applied, is_needed)).collect()
    }
}

pub fn json(cells: &[ProofCell]) -> serde_json::Value {
    let contexts = |cells: Vec<&ProofCell>| {
        Vec::from_iter(cells.into_iter().map(|cell| json!({ "toolchain": cell.toolchain, "sm": cell.sm })))
    };
    let entry = |((remedy, code), proved): ((Remedy, &str), Proved)| {
        json!({
            "kind": remedy,
            "code": code,
            "cells": proved.0.len(),
            "recorded": proved.0.iter().filter(|cell| cell.is_recorded).count(),
            "needed": contexts(proved.with(true, true)),
            "no_longer_needed": contexts(proved.with(true, false)),
            "missing": contexts(proved.with(false, true)),
        })
    };
    Proved::each(cells).into_iter().map(entry).collect()
}

/// Summarises the proofs. Those that failed are reported with the run's other cells.
pub fn terminal(grid: &Grid, cells: &[ProofCell]) -> String {
    let describe = |cells: &[&ProofCell]| grid.describe(cells.iter().map(|cell| (&*cell.toolchain, cell.sm)).unique());
    let mut out = String::new();
    for ((remedy, code), proved) in Proved::each(cells) {
        let (needed, spare) = (proved.with(true, true), proved.with(true, false));
        let title = format!("{remedy} {BOLD}{code}{BOLD:#}");
        if !needed.is_empty() {
            let _ = writeln!(out, "{title} is needed with {}", describe(&needed));
        }
        if !spare.is_empty() {
            let _ = writeln!(out, "{title} is {WARNING}no longer needed{WARNING:#} with {}", describe(&spare));
        }
    }
    let (recorded, run): (Vec<_>, Vec<_>) = cells.iter().partition(|cell| cell.is_recorded);
    if !recorded.is_empty() {
        let (count, places) = (text::count(recorded.len(), "proof"), describe(&recorded));
        let _ = writeln!(out, "Took {count} from the built-in record, which `--prove-all` runs again: {places}");
        let places = if run.is_empty() { String::new() } else { format!(": {}", describe(&run)) };
        let _ = writeln!(out, "Ran {}{places}", text::count(run.len(), "proof"));
    }
    out
}
