//! The reference pages: every shim, what each context makes of it, and where it has run.

use crate::base::error::Result;
use crate::base::text;
use crate::commands::run::{Record, Runs};
use crate::driving::measure::Grid;
use crate::languages::Sm;
use crate::shims::dispatch::{Context, Dispatcher, Form, Outcome, Route};
use crate::shims::emit::{GeneratedFile, render};
use crate::shims::spec::Shim;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use std::path::Path;

/// How well a context supports a shim. The variants go from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Support {
    Native,
    BackPorted,
    Emulated,
    Refused,
}

impl Support {
    /// The worst support among the shim's variants and the shims that they call.
    fn of<'a>(dispatcher: Dispatcher<'a>, shim: &'a Shim, context: &Context) -> Result<Self> {
        let decided = dispatcher.closure(shim.variants.iter().map(|variant| (shim, variant)), context)?;
        let own = |outcome: &Outcome| match outcome.choice() {
            None => Self::Refused,
            Some(choice) if choice.form == Form::Emulated => Self::Emulated,
            Some(choice) if choice.calls.iter().any(|call| call.route != Route::Direct) => Self::BackPorted,
            Some(_) => Self::Native,
        };
        Ok(decided.iter().map(|(_, _, outcome)| own(outcome)).max().unwrap_or(Self::Refused))
    }
}

/// The words on the first line of each page, by which it is known as generated.
pub const MARK: &str = "Written by `ptxshim list --format markdown`";

/// The folder of the families' pages, which lies beside the index.
pub const FOLDER: &str = "catalogue";

/// The strongest check that a shim has passed on any target.
#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Gpu,
    Machine,
    Ptxas,
}

struct Entry {
    evidence: Evidence,
    fields: Value,
}

pub struct Reference {
    families: IndexMap<String, Vec<Entry>>,
    toolchains: String,
    targets: String,
    /// The toolchains that cannot compile for some targets, with those targets.
    gaps: String,
    has_record: bool,
}

impl Reference {
    pub fn new(dispatcher: Dispatcher, grid: &Grid, shims: &[&Shim], record: Option<&Record>) -> Result<Self> {
        let entries: Vec<Entry> =
            shims.par_iter().map(|shim| entry(dispatcher, grid, shim, record)).collect::<Result<_>>()?;
        let mut families: IndexMap<String, Vec<Entry>> = IndexMap::new();
        shims
            .iter()
            .zip(entries)
            .for_each(|(shim, entry)| families.entry(shim.family.clone()).or_default().push(entry));
        Ok(Self {
            families,
            toolchains: escape(&itertools::join(grid.toolchains.iter().map(|toolchain| &toolchain.name), ", ")),
            targets: itertools::join(&grid.targets, ", "),
            gaps: escape(&grid.describe(grid.gaps.iter().map(|(toolchain, sm, _)| (toolchain.as_str(), *sm)))),
            has_record: record.is_some(),
        })
    }

    /// The index, followed by every family.
    pub fn single_page(&self) -> String {
        let anchor = |family: &str| format!("#family-{}", family.to_lowercase().replace('.', "").replace(' ', "-"));
        let section = |(family, entries): (&String, &Vec<Entry>)| {
            format!("\n## Family {}\n{}", escape(family), render_entries(entries, "###"))
        };
        self.index(anchor) + &self.families.iter().map(section).collect::<String>()
    }

    /// The index, and a page for each family.
    pub fn pages(&self) -> Vec<GeneratedFile> {
        let link = |family: &str| format!("{FOLDER}/{}.md", family.replace(' ', "%20"));
        let index = GeneratedFile::new(format!("{FOLDER}.md").into(), self.index(link));
        let page = |(family, entries): (&String, &Vec<Entry>)| {
            let names = Vec::from_iter(entries.iter().map(|entry| &entry.fields["name"]));
            let head = json!({ "mark": MARK, "family": escape(family), "count": text::count(names.len(), "shim"), "names": names });
            let text = render("report/catalogue-family", &head) + &render_entries(entries, "##");
            GeneratedFile::new(Path::new(FOLDER).join(format!("{family}.md")), text)
        };
        std::iter::once(index).chain(self.families.iter().map(page)).collect()
    }

    fn index(&self, link: impl Fn(&str) -> String) -> String {
        let counts = |entries: &[&Entry]| {
            let count = |evidence| entries.iter().filter(|entry| entry.evidence == evidence).count();
            let checks = [Evidence::Gpu, Evidence::Machine, Evidence::Ptxas].map(count);
            [&[entries.len()][..], if self.has_record { &checks[..] } else { &[] }].concat()
        };
        let family = |(name, entries): (&String, &Vec<Entry>)| {
            let examples = entries.iter().step_by(entries.len().div_ceil(3)).map(|entry| &entry.fields["name"]);
            let (counts, examples) = (counts(&Vec::from_iter(entries)), Vec::from_iter(examples));
            json!({ "name": escape(name), "link": link(name), "counts": counts, "examples": examples })
        };
        let all = Vec::from_iter(self.families.values().flatten());
        let index = json!({
            "mark": MARK,
            "total": text::count(all.len(), "shim"),
            "toolchains": self.toolchains,
            "targets": self.targets,
            "gaps": self.gaps,
            "has_record": self.has_record,
            "families": Vec::from_iter(self.families.iter().map(family)),
            "counts": counts(&all),
        });
        render("report/catalogue", &index)
    }
}

fn render_entries(entries: &[Entry], heading: &str) -> String {
    let shims = Vec::from_iter(entries.iter().map(|entry| &entry.fields));
    render("report/catalogue-shims", &json!({ "heading": heading, "shims": shims }))
}

/// Says in a sentence how the shim was checked on each of the `served` targets, and returns the strongest check.
fn checks(all: &[Sm], served: &[Sm], runs: Option<&Runs>) -> (Evidence, String) {
    let evidence = |sm: &Sm| match runs {
        Some(runs) if runs.gpu.0.contains(sm) => Evidence::Gpu,
        Some(runs) if runs.machine.0.contains(sm) => Evidence::Machine,
        _ => Evidence::Ptxas,
    };
    let ways = [
        (Evidence::Gpu, "on a GPU"),
        (Evidence::Machine, "on the PTX machine"),
        (Evidence::Ptxas, "only through ptxas"),
    ];
    let clause = |(way, words): (Evidence, &str)| {
        let targets = Vec::from_iter(served.iter().copied().filter(|sm| evidence(sm) == way));
        (!targets.is_empty()).then(|| (way, format!("{words} for {}", text::ranges(all, &targets))))
    };
    let (found, clauses): (Vec<Evidence>, Vec<String>) = ways.into_iter().filter_map(clause).unzip();
    match found.first() {
        Some(strongest) => (*strongest, format!("Checked {}.", clauses.join("; "))),
        None => (Evidence::Ptxas, "No target of the matrix has it.".to_owned()),
    }
}

/// The support on each target, which is `None` where none of the row's toolchains can compile for it.
type Row = Vec<Option<Support>>;

/// Groups the toolchains whose support agrees on every target that both serve.
fn rows<'a>(dispatcher: Dispatcher, grid: &'a Grid, shim: &Shim) -> Result<Vec<(Row, Vec<&'a str>)>> {
    let mut rows: Vec<(Row, Vec<&str>)> = Vec::new();
    for toolchain in &grid.toolchains {
        let on = |sm| {
            let context = grid.contexts.iter().find(|c| c.target.sm == sm && c.toolchain.name == toolchain.name);
            context.map(|context| Support::of(dispatcher, shim, context)).transpose()
        };
        let own: Row = grid.targets.iter().copied().map(on).collect::<Result<_>>()?;
        let agrees = |row: &Row| row.iter().zip(&own).all(|(a, b)| a.is_none() || b.is_none() || a == b);
        match rows.iter_mut().find(|(row, _)| agrees(row)) {
            Some((row, toolchains)) => {
                row.iter_mut().zip(own).for_each(|(cell, own)| *cell = cell.or(own));
                toolchains.push(&toolchain.name);
            }
            None => rows.push((own, vec![&toolchain.name])),
        }
    }
    Ok(rows)
}

fn entry(dispatcher: Dispatcher, grid: &Grid, shim: &Shim, record: Option<&Record>) -> Result<Entry> {
    let rows = rows(dispatcher, grid, shim)?;
    let positions: Vec<usize> = (0..grid.targets.len()).collect();
    let columns: Vec<&[usize]> = positions.chunk_by(|a, b| rows.iter().all(|(row, _)| row[*a] == row[*b])).collect();

    let names: Vec<&str> = grid.toolchains.iter().map(|toolchain| toolchain.name.as_str()).collect();
    let heading = |run: &&[usize]| text::ranges(&grid.targets, &grid.targets[run[0]..][..run.len()]);
    let row = |(cells, toolchains): &(Row, Vec<&str>)| {
        let toolchains = if rows.len() == 1 { "all".to_owned() } else { escape(&text::ranges(&names, toolchains)) };
        json!({ "toolchains": toolchains, "cells": columns.iter().map(|run| cells[run[0]]).collect::<Vec<_>>() })
    };
    let is_served =
        |position: &&usize| rows.iter().any(|(row, _)| row[**position].is_some_and(|it| it != Support::Refused));
    let served = Vec::from_iter(positions.iter().filter(is_served).map(|position| grid.targets[*position]));
    let (evidence, checked) =
        checks(&grid.targets, &served, record.and_then(|record| record.runs_of(dispatcher.catalogue, shim)));
    let fields = json!({
        "name": shim.name,
        "checked": record.is_some().then_some(checked),
        "signatures": shim.variants.iter().map(|variant| variant.signature()).collect::<Vec<_>>(),
        "doc": prose(&shim.doc),
        "effects": shim.effects,
        "requires": escape(&shim.requires.to_string()),
        "columns": columns.iter().map(heading).collect::<Vec<_>>(),
        "rows": rows.iter().map(row).collect::<Vec<_>>(),
    });
    Ok(Entry { evidence, fields })
}

/// Escapes a shim's documentation as one paragraph, in which only code between single backticks keeps its meaning as
/// Markdown.
fn prose(doc: &str) -> String {
    let line = itertools::join(doc.split_whitespace(), " ");
    if line.matches('`').count() % 2 == 1 || line.contains("``") {
        return escape(&line);
    }
    let pieces = line.split('`').enumerate();
    itertools::join(pieces.map(|(index, piece)| if index % 2 == 1 { piece.to_owned() } else { escape(piece) }), "`")
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    let mut before = ' ';
    for c in text.chars() {
        // An underscore inside a word, as in sm_90, starts no emphasis.
        if "\\`*<>[]|&#~$".contains(c) || (c == '_' && !before.is_alphanumeric()) {
            escaped.push('\\');
        }
        escaped.push(c);
        before = c;
    }
    escaped
}
