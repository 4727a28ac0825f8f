//! A review, or one state, as a page that needs nothing else. The script builds it from data, which it never parses
//! as markup. Cells refer to tables of distinct values, since most repeat another's.

use super::diff::{abridged, sentence, summary};
use super::reasons;
use super::test::Counts;
use crate::base::embedded;
use crate::base::error::Result;
use crate::commands::diff::{Alignment, Change, Kind, Mark, Review};
use crate::commands::test::{CellResult, Status};
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::emit::render;
use crate::shims::spec::Shim;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use serde_json::json;
use std::collections::HashMap;

/// The parts of the page's script, in the order in which they run.
const SCRIPTS: [&str; 8] = ["base", "filters", "address", "grid", "changes", "ptx", "detail", "start"];

/// What the page shows for a cell. `change` is an index into its changes, and the other numbers into its `texts`.
#[derive(PartialEq, Eq, Hash, Serialize)]
struct View<'a> {
    before: Option<Side>,
    after: Option<Side>,
    /// The context of `before`, if it is not the cell's own.
    baseline: Option<(&'a str, Option<Sm>)>,
    change: Option<usize>,
    notes: Option<usize>,
    marks: Option<usize>,
}

#[derive(PartialEq, Eq, Hash, Serialize)]
struct Side {
    outcome: &'static str,
    text: usize,
    problems: Option<usize>,
    reason: Option<usize>,
}

#[derive(Serialize)]
struct ShimRow<'a> {
    name: &'a str,
    family: &'a str,
    /// Each cell's position in the page's `views`, from 1, or 0 where there is none. The order is by toolchain, then
    /// target.
    cells: Vec<usize>,
}

/// The page for one state. `recorded` has the snapshots of the cells that differ from theirs.
pub fn state(toolbox: &Toolbox, results: &[CellResult], recorded: &[CellResult]) -> Result<String> {
    let review = Review::of_state(toolbox, "Test results".to_owned(), results, recorded)?;
    page(toolbox, &review, &Counts::of(results).to_string(), None)
}

/// The page for a review. `earlier` is the project that the earlier cells came from, or why it cannot be opened.
pub fn review(toolbox: &Toolbox, earlier: Result<&Toolbox>, review: &Review) -> Result<String> {
    page(toolbox, review, &summary(review), Some(earlier))
}

fn page(toolbox: &Toolbox, review: &Review, summary: &str, earlier: Option<Result<&Toolbox>>) -> Result<String> {
    let is_review = earlier.is_some();
    let (matrix, catalogue) = (&toolbox.project.matrix, toolbox.project.catalogue()?);
    let shims: IndexMap<&str, &Shim> = catalogue.shims().iter().map(|shim| (shim.name.as_str(), shim)).collect();
    let (used, mut targets): (IndexSet<&str>, IndexSet<Sm>) =
        review.pairs.iter().map(|pair| (pair.cell().toolchain.as_str(), pair.cell().sm)).unzip();
    targets.sort();
    let toolchains: IndexSet<&str> =
        review.toolchains.iter().map(String::as_str).filter(|name| used.contains(name)).collect();
    let position = |cell: &CellResult| {
        Some(toolchains.get_index_of(cell.toolchain.as_str())? * targets.len() + targets.get_index_of(&cell.sm)?)
    };
    let numbered = review.changes.iter().enumerate();
    let change_of: HashMap<usize, usize> =
        numbered.flat_map(|(index, change)| change.pairs.iter().map(move |pair| (*pair, index))).collect();
    let marks: Vec<String> = review.deltas.iter().map(|delta| marks(&delta.alignment)).collect();
    let (befores, afters): (Vec<_>, Vec<_>) = review.pairs.iter().map(|pair| (pair.before, pair.after)).unzip();
    let reasons =
        [earlier.map_or(vec![None; befores.len()], |it| reasons::of(it, &befores)), reasons::of(Ok(toolbox), &afters)];

    let (mut texts, mut views, mut rows) = (IndexSet::<String>::new(), IndexSet::new(), IndexMap::new());
    let mut intern = |text: &str| texts.get_index_of(text).unwrap_or_else(|| texts.insert_full(text.to_owned()).0);
    for (index, pair) in review.pairs.iter().enumerate() {
        let cell = pair.cell();
        let before = if is_review || review.delta_of[index].is_some() { pair.before } else { None };
        let [before, after] = [(before, &reasons[0]), (pair.after, &reasons[1])].map(|(cell, reasons)| {
            cell.map(|cell| Side {
                outcome: outcome(cell, is_review),
                text: intern(&cell.text),
                problems: (!cell.problems.is_empty()).then(|| intern(&cell.problems.join("\n"))),
                reason: reasons[index].as_deref().map(&mut intern),
            })
        });
        let other = pair.before.filter(|before| (&before.toolchain, before.sm) != (&cell.toolchain, cell.sm));
        let notes = abridged(review.notes(index).map(|note| sentence(&note).replace('\n', " ")), 100, "note");
        let view = View {
            before,
            after,
            baseline: other.map(|other| (other.toolchain.as_str(), Some(other.sm).filter(|sm| *sm != cell.sm))),
            notes: (!notes.is_empty()).then(|| intern(&notes.join("\n"))),
            change: change_of.get(&index).copied(),
            marks: review.delta_of[index].map(|delta| intern(&marks[delta])),
        };
        let row = rows.entry(cell.shim.as_str()).or_insert_with(|| ShimRow {
            name: &cell.shim,
            family: shims.get(cell.shim.as_str()).map_or("other", |shim| &shim.family),
            cells: vec![0; toolchains.len() * targets.len()],
        });
        if let Some(at) = position(cell) {
            row.cells[at] = views.insert_full(view).0 + 1;
        }
    }
    rows.sort_by_cached_key(|name, _| shims.get_index_of(name).unwrap_or(usize::MAX));

    let change = |change: &Change| {
        let example = review.pairs[change.pairs[0]].cell();
        json!({
            "kind": change.kind,
            "title": change.kind.title(),
            "isRegression": change.kind.is_regression(),
            "isFolded": change.kind >= Kind::Form,
            "cells": change.pairs.len(),
            "places": review.places(change),
            "example": [rows.get_index_of(example.shim.as_str()), position(example)],
        })
    };
    let host = |name: &str| matrix.toolchain(name).map_or("other", |toolchain| toolchain.host.profile().language);
    let head = json!({
        "title": review.title,
        "summary": summary,
        "remarks": review.remarks,
        "isReview": is_review,
        "toolchains": toolchains.iter().map(|name| json!({ "name": name, "host": host(name) })).collect::<Vec<_>>(),
        "targets": targets,
        "changes": review.changes.iter().map(change).collect::<Vec<_>>(),
    });
    let data = serde_json::to_string(&(head, rows.values().collect::<Vec<_>>(), views, texts)).expect("plain data");
    let asset = |name: &str| embedded::TEMPLATES.iter().find(|(path, _)| *path == name).expect("an embedded file").1;
    let style = asset("report/page.css");
    let script = SCRIPTS.map(|part| asset(&format!("report/page/{part}.js"))).join("\n");
    Ok(render("report/page", &json!({ "style": style, "script": script, "data": data.replace('<', "\\u003c") })))
}

/// A cell's outcome as a word. In a review, a snapshot that is not yet accepted is no failure.
fn outcome(cell: &CellResult, is_review: bool) -> &'static str {
    match cell.status {
        Status::Failed if !is_review || cell.faults().next().is_some() => "failed",
        Status::Skipped => "skipped",
        _ => cell.form.name(),
    }
}

/// A character for each row, from which the script lines up the two texts.
fn marks(alignment: &Alignment) -> String {
    let rows = alignment.rows.iter().map(|row| match (row.mark, row.before, row.after) {
        (Mark::Same, ..) => '=',
        (Mark::Respelt, Some(_), Some(_)) => '~',
        (Mark::Respelt, Some(_), None) => '<',
        (Mark::Respelt, None, _) => '>',
        (Mark::Changed, Some(_), _) => '-',
        (Mark::Changed, None, _) => '+',
    });
    rows.collect()
}
