//! The outcome of `ptxshim test`.

use super::style::{BAD, BOLD, GOOD, WARNING, coloured_diff};
use crate::base::text;
use crate::commands::test::{CellResult, Comparison, Status};
use crate::driving::measure::Grid;
use crate::languages::Sm;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::json;
use std::fmt::Write;

#[derive(Serialize)]
pub struct Counts {
    pub cells: usize,
    pub passed: usize,
    pub refused: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl Counts {
    pub fn of(results: &[CellResult]) -> Self {
        let count = |status| results.iter().filter(|result| result.status == status).count();
        Self {
            cells: results.len(),
            passed: count(Status::Passed),
            refused: count(Status::Refused),
            failed: count(Status::Failed),
            skipped: count(Status::Skipped),
        }
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { cells, passed, refused, failed, skipped } = *self;
        write!(
            f,
            "{}: {passed} passed, {refused} refused, {failed} failed, {skipped} skipped",
            text::count(cells, "cell")
        )
    }
}

pub fn json(results: &[CellResult], comparison: &Comparison) -> serde_json::Value {
    let entry = |result: &CellResult| json!({ "shim": result.shim, "toolchain": result.toolchain, "sm": result.sm, "status": result.status, "problems": result.problems });
    let mut report = json!(Counts::of(results));
    report["problems"] = results.iter().filter(|result| !result.problems.is_empty()).map(entry).collect();
    report["orphans"] = comparison.orphans.iter().map(|path| path.display().to_string()).collect();
    report
}

pub fn terminal(grid: &Grid, results: &[CellResult], comparison: &Comparison) -> String {
    let mut groups: IndexMap<_, IndexSet<(&str, Sm)>> = IndexMap::new();
    for result in results.iter().filter(|result| !result.problems.is_empty()) {
        let title = match result.status {
            Status::Skipped => format!("{WARNING}skipped{WARNING:#}"),
            _ => format!("{BAD}failed{BAD:#} {BOLD}{}{BOLD:#}", result.shim),
        };
        groups.entry((title, &result.problems)).or_default().insert((&result.toolchain, result.sm));
    }
    let mut out = String::new();
    for ((title, problems), cells) in groups {
        let _ = writeln!(out, "{title}: {}\n{}", grid.describe(cells), text::indent(&problems.join("\n"), "  "));
    }
    for (path, diff) in &comparison.mismatches {
        let _ = write!(out, "\n{BOLD}{}{BOLD:#}\n{}", path.display(), coloured_diff(diff));
    }
    if !comparison.mismatches.is_empty() {
        out.push_str(
            "\n`ptxshim diff HEAD` ranks these changes. If they are right, accept them with `ptxshim test --update` or `cargo insta review`.\n",
        );
    }
    for orphan in &comparison.orphans {
        let _ = writeln!(out, "{WARNING}orphaned{WARNING:#} {}: no shim has that name; delete it", orphan.display());
    }
    if comparison.updated > 0 {
        let _ = writeln!(out, "Updated {}.", text::count(comparison.updated, "snapshot"));
    }
    if comparison.unrecorded > 0 {
        let _ = writeln!(
            out,
            "No snapshot yet for {}; `ptxshim test --update` records them.",
            text::count(comparison.unrecorded, "shim")
        );
    }
    let counts = Counts::of(results);
    let style = if counts.failed > 0 { BAD } else { GOOD };
    let _ = writeln!(out, "{style}{counts}{style:#}");
    out
}
