//! The outcome of `ptxshim check`.

use super::style::{BAD, BOLD, GOOD, WARNING, grid_table};
use super::validation;
use crate::base::finding::{Finding, Outcome};
use crate::base::{symbol, text};
use crate::driving::check::{Checked, CheckedCell, FileFinding};
use crate::driving::lower::codes;
use crate::driving::measure::Grid;
use crate::languages::Sm;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::json;
use std::fmt::Write;

const PLACES_SHOWN: usize = 8;

#[derive(Serialize)]
pub struct Counts {
    pub cells: usize,
    pub clean: usize,
    pub warned: usize,
    /// The number of repaired cells, which format 1 calls `mended`.
    #[serde(rename = "mended")]
    pub repaired: usize,
    pub refused: usize,
    pub skipped: usize,
    pub untested: usize,
}

impl Counts {
    pub fn of(cells: &[CheckedCell]) -> Self {
        let count = |outcome| cells.iter().filter(|cell| cell.skipped.is_none() && cell.outcome == outcome).count();
        Self {
            cells: cells.len(),
            clean: count(None),
            warned: count(Some(Outcome::Warning)),
            repaired: count(Some(Outcome::Repaired)),
            refused: count(Some(Outcome::Refused)),
            skipped: cells.iter().filter(|cell| cell.skipped.is_some()).count(),
            untested: count(Some(Outcome::Untested)),
        }
    }
}

pub fn finding_json(finding: &Finding) -> serde_json::Value {
    let mut entry = json!({
        "code": finding.code,
        "outcome": finding.outcome,
        "message": finding.message,
        "function": Some(&finding.place.function).filter(|name| !name.is_empty()),
        "demangled": symbol::demangle(&finding.place.function),
        "source": finding.place.line,
    });
    if let Some(counterexample) = &finding.counterexample {
        entry["counterexample"] = json!(counterexample);
    }
    entry
}

pub fn json(checked: &Checked) -> serde_json::Value {
    let entry = |FileFinding { file, finding, contexts }: &FileFinding| {
        let mut entry = finding_json(finding);
        entry["file"] = json!(file);
        entry["contexts"] =
            contexts.iter().map(|(toolchain, sm)| json!({ "toolchain": toolchain, "sm": sm })).collect();
        entry
    };
    let covered = |cell: &CheckedCell| {
        let mut entry = validation::json(cell.coverage.as_ref()?, cell.machine_coverage.as_ref());
        (entry["file"], entry["toolchain"], entry["sm"]) = (json!(cell.file), json!(cell.toolchain), json!(cell.sm));
        Some(entry)
    };
    let skip = |cell: &CheckedCell| {
        Some(json!({ "file": cell.file, "toolchain": cell.toolchain, "sm": cell.sm, "reason": cell.skipped.as_ref()? }))
    };
    let mut report = json!(Counts::of(&checked.cells));
    report["findings"] = checked.findings.iter().map(entry).collect();
    report["skips"] = checked.cells.iter().filter_map(skip).collect();
    report["validation"] = checked.cells.iter().filter_map(covered).collect();
    report
}

pub fn terminal(grid: &Grid, checked: &Checked) -> String {
    let mut out = grid_table(grid, |toolchain, sm| {
        let cells = checked.cells.iter().filter(|cell| cell.toolchain == toolchain && cell.sm == sm);
        match cells.filter(|cell| cell.skipped.is_none()).map(|cell| cell.outcome).max() {
            None => "skip",
            Some(None | Some(Outcome::Precaution)) => "ok",
            Some(Some(Outcome::Warning)) => "warn",
            Some(Some(Outcome::Untested)) => "untested",
            Some(Some(Outcome::Repaired)) => "repair",
            Some(Some(Outcome::Refused)) => "FAIL",
        }
    });
    let mut groups: IndexMap<_, Vec<String>> = IndexMap::new();
    for FileFinding { file, finding, contexts } in &checked.findings {
        let places = groups.entry((finding.outcome, &finding.code, &finding.message, contexts)).or_default();
        places.push(format!("{file} {}", finding.place.to_string().trim_start()).trim_end().to_owned());
    }
    for ((outcome, code, message, affected), mut places) in groups {
        let (style, level, verdict) = match outcome {
            _ if code == codes::SOURCE_ERROR.name => (BAD, "error", "nothing in the file is checked until it compiles"),
            Outcome::Refused => (BAD, "error", "`ptxshim lower` refuses this"),
            Outcome::Repaired => (BAD, "error", "`ptxshim lower` repairs this"),
            Outcome::Untested => (WARNING, "warning", "a miscompilation here would go unseen, by `ptxshim lower` too"),
            _ if code == codes::UNVERIFIED.name => (WARNING, "warning", "`ptxshim lower` cannot check it either"),
            _ if code == codes::CUDA_ATOMICS_FENCED.name => (WARNING, "warning", "the code is right, but slower"),
            _ if code == codes::PTXAS_WARNS.name => (WARNING, "warning", "`ptxshim lower` passes the warning on"),
            _ if code == codes::DOWNGRADED.name => (WARNING, "warning", "`ptxshim lower` downgrades it too"),
            Outcome::Warning | Outcome::Precaution => (WARNING, "warning", "`ptxshim lower` is not affected"),
        };
        if places.len() > PLACES_SHOWN {
            let more = places.split_off(PLACES_SHOWN - 1).len();
            places.push(format!("and {more} more; `--format json` lists them all"));
        }
        let affected = grid.describe(affected.iter().map(|(toolchain, sm)| (toolchain.as_str(), *sm)));
        let details = text::indent(&format!("{}\nwith {affected}\n{verdict}", places.join("\n")), "  ");
        let _ = writeln!(out, "\n{style}{level}{style:#} {BOLD}[{code}]{BOLD:#}: {message}\n{details}");
    }
    let mut skips: IndexMap<&str, IndexSet<(&str, Sm)>> = IndexMap::new();
    for (cell, reason) in checked.cells.iter().filter_map(|cell| Some((cell, cell.skipped.as_deref()?))) {
        skips.entry(reason).or_default().insert((&cell.toolchain, cell.sm));
    }
    for (reason, cells) in skips {
        let _ = writeln!(out, "\n{WARNING}skipped{WARNING:#} {}: {reason}", grid.describe(cells));
    }
    if checked.is_validation_off {
        let _ = writeln!(out, "\n{WARNING}untested{WARNING:#}: {}", validation::IS_OFF);
    }
    out += &coverage(checked);
    validation::machine_shares(checked).iter().for_each(|line| out.extend([line, "\n"]));
    let Counts { cells, clean, warned, repaired, refused, skipped, untested } = Counts::of(&checked.cells);
    let style = match (repaired + refused, untested) {
        (1.., _) => BAD,
        (0, 1..) => WARNING,
        (0, 0) => GOOD,
    };
    let _ = writeln!(
        out,
        "\n{style}{}: {clean} clean, {warned} warned, {repaired} repaired, {refused} refused, {skipped} skipped, {untested} untested{style:#}",
        text::count(cells, "cell")
    );
    out
}

/// Describes each file's coverage in the context in which validation tested the least.
fn coverage(checked: &Checked) -> String {
    let mut by_file: IndexMap<&str, Vec<&CheckedCell>> = IndexMap::new();
    let compiled = checked.cells.iter().filter(|cell| cell.skipped.is_none());
    compiled.for_each(|cell| by_file.entry(&cell.file).or_default().push(cell));
    let mut out = String::new();
    for (file, cells) in by_file {
        let covered = Vec::from_iter(cells.iter().filter_map(|cell| cell.coverage.as_ref()));
        let Some(least) = covered.iter().min_by_key(|it| (it.tested(), it.blocks_reached, it.inputs())) else {
            continue;
        };
        let scope = match covered.len() {
            count if count < cells.len() => {
                format!(", in the least covered of the {} with PTX", text::count(count, "context"))
            }
            1 => String::new(),
            _ => ", in its least covered context".to_owned(),
        };
        let _ = write!(out, "\n{file}{scope}: {}\n", validation::summary(least));
    }
    out
}
