//! The reference page: every shim, and what each context makes of it.

use crate::base::error::Result;
use crate::base::text;
use crate::driving::measure::Grid;
use crate::shims::dispatch::{Context, Dispatcher, Form, Outcome, Route};
use crate::shims::emit::render;
use crate::shims::spec::Shim;
use indexmap::IndexMap;
use rayon::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};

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

pub fn markdown(dispatcher: Dispatcher, grid: &Grid, shims: &[&Shim]) -> Result<String> {
    let entries: Vec<Value> = shims.par_iter().map(|shim| entry(dispatcher, grid, shim)).collect::<Result<_>>()?;
    let mut families: IndexMap<&str, Vec<Value>> = IndexMap::new();
    shims.iter().zip(entries).for_each(|(shim, entry)| families.entry(&shim.family).or_default().push(entry));
    let family = |(name, shims): (&str, Vec<Value>)| {
        let anchor = format!("family-{}", name.to_lowercase().replace('.', "").replace(' ', "-"));
        json!({ "name": escape(name), "anchor": anchor, "count": shims.len(), "shims": shims })
    };
    let page = json!({
        "total": text::count(shims.len(), "shim"),
        "toolchains": escape(&itertools::join(grid.toolchains.iter().map(|toolchain| &toolchain.name), ", ")),
        "targets": itertools::join(&grid.targets, ", "),
        "families": families.into_iter().map(family).collect::<Vec<_>>(),
    });
    Ok(render("report/catalogue", &page))
}

fn entry(dispatcher: Dispatcher, grid: &Grid, shim: &Shim) -> Result<Value> {
    // Toolchains with the same support share a row. A toolchain has no context for a target that its ptxas dropped.
    let mut rows: IndexMap<Vec<Support>, Vec<&str>> = IndexMap::new();
    for toolchain in &grid.toolchains {
        let on = |sm| {
            let context = grid.contexts.iter().find(|c| c.target.sm == sm && c.toolchain.name == toolchain.name);
            context.map_or(Ok(Support::Refused), |context| Support::of(dispatcher, shim, context))
        };
        rows.entry(grid.targets.iter().copied().map(on).collect::<Result<_>>()?).or_default().push(&toolchain.name);
    }
    let positions: Vec<usize> = (0..grid.targets.len()).collect();
    let columns: Vec<&[usize]> = positions.chunk_by(|a, b| rows.keys().all(|row| row[*a] == row[*b])).collect();

    let names: Vec<&str> = grid.toolchains.iter().map(|toolchain| toolchain.name.as_str()).collect();
    let heading = |run: &&[usize]| text::ranges(&grid.targets, &grid.targets[run[0]..][..run.len()]);
    let row = |(cells, toolchains): (&Vec<Support>, &Vec<&str>)| {
        let toolchains = if rows.len() == 1 { "all".to_owned() } else { escape(&text::ranges(&names, toolchains)) };
        json!({ "toolchains": toolchains, "cells": columns.iter().map(|run| cells[run[0]]).collect::<Vec<_>>() })
    };
    Ok(json!({
        "name": shim.name,
        "signatures": shim.variants.iter().map(|variant| variant.signature()).collect::<Vec<_>>(),
        "doc": prose(&shim.doc),
        "effects": shim.effects,
        "requires": escape(&shim.requires.to_string()),
        "columns": columns.iter().map(heading).collect::<Vec<_>>(),
        "rows": rows.iter().map(row).collect::<Vec<_>>(),
    }))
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
