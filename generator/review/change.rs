//! Groups the pairs that have the same difference into changes, worst first.

use super::delta::Delta;
use super::resources::{self, RESOURCES, Subject};
use super::spelling::code;
use super::{Kind, Note, Pair};
use crate::base::error::Result;
use crate::base::text;
use crate::spec::{Sm, Tool};
use crate::toolchain::Toolbox;
use crate::verify::CellResult;
use indexmap::{IndexMap, IndexSet};
use rayon::prelude::*;
use serde::Serialize;
use std::collections::BTreeSet;

pub struct Review<'a> {
    pub title: String,
    pub remarks: Vec<String>,
    /// The order that ranges refer to: the matrix's toolchains, then those that were removed from it.
    pub toolchains: Vec<String>,
    pub targets: Vec<Sm>,
    pub pairs: Vec<Pair<'a>>,
    /// For each pair, a position in `deltas` unless it is unchanged.
    pub delta_of: Vec<Option<usize>>,
    pub deltas: Vec<Delta<'a>>,
    pub changes: Vec<Change>,
}

pub struct Change {
    pub kind: Kind,
    pub notes: IndexSet<Note>,
    /// Positions in the review's pairs. The first is the example.
    pub pairs: Vec<usize>,
}

/// Shims that have a change in the same contexts.
#[derive(Serialize)]
pub struct Place<'a> {
    pub shims: Vec<&'a str>,
    /// `llvm-15..llvm-17 on sm_90, sm_90a; llvm-18 on sm_90`
    pub contexts: String,
}

/// One resource's growth in one function of one pair.
struct Growth {
    resource: usize,
    amount: u64,
    pair: usize,
    detail: String,
}

impl<'a> Review<'a> {
    /// A state by itself, with nothing to compare.
    pub fn of_state(toolbox: &Toolbox, title: String, cells: &'a [CellResult]) -> Self {
        let pairs = cells.iter().map(|cell| Pair { before: None, after: Some(cell), is_new: false });
        Self::without_changes(toolbox, title, pairs.collect(), Vec::new())
    }

    fn without_changes(toolbox: &Toolbox, title: String, pairs: Vec<Pair<'a>>, remarks: Vec<String>) -> Self {
        let (used, targets): (IndexSet<&str>, BTreeSet<Sm>) =
            pairs.iter().map(|pair| (pair.cell().toolchain.as_str(), pair.cell().sm)).unzip();
        let matrix = &toolbox.project.matrix;
        let toolchains: IndexSet<&str> =
            matrix.toolchains.iter().map(|toolchain| toolchain.name.as_str()).chain(used).collect();
        Self {
            title,
            remarks,
            toolchains: toolchains.into_iter().map(str::to_owned).collect(),
            targets: targets.union(&matrix.targets.iter().copied().collect()).copied().collect(),
            delta_of: vec![None; pairs.len()],
            pairs,
            deltas: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub fn new(toolbox: &Toolbox, title: String, pairs: Vec<Pair<'a>>, remarks: Vec<String>) -> Result<Self> {
        let mut review = Self::without_changes(toolbox, title, pairs, remarks);
        let side = |cell: Option<&'a CellResult>| cell.map(|cell| (cell.form, &cell.text, &cell.problems));
        let mut distinct = IndexMap::new();
        for (pair, delta) in review.pairs.iter().zip(&mut review.delta_of).filter(|(pair, _)| !pair.is_unchanged()) {
            let entry = distinct.entry((side(pair.before), side(pair.after)));
            *delta = Some(entry.index());
            entry.or_insert(*pair);
        }
        review.deltas = Vec::from_iter(distinct.into_values()).into_par_iter().map(Delta::of).collect();

        let mut changes = IndexMap::new();
        let change_of = |delta: &Delta| {
            let entry = changes.entry((delta.kind, delta.identity.clone()));
            let index = entry.index();
            let change = entry.or_insert(Change { kind: delta.kind, notes: IndexSet::new(), pairs: Vec::new() });
            change.notes.extend(delta.notes.iter().cloned());
            index
        };
        let change_of: Vec<usize> = review.deltas.iter().map(change_of).collect();
        review.changes = changes.into_values().collect();
        for (pair, delta) in review.delta_of.iter().enumerate() {
            delta.iter().for_each(|delta| review.changes[change_of[*delta]].pairs.push(pair));
        }

        let mut growths = review.growths(toolbox)?;
        growths.sort_by_key(|growth| (growth.resource, std::cmp::Reverse(growth.amount)));
        for growth in growths {
            let Some(delta) = review.delta_of[growth.pair] else { continue };
            review.changes[change_of[delta]].note_growth(growth);
        }
        review.changes.sort_by_key(|change| (change.kind, std::cmp::Reverse(change.pairs.len())));
        Ok(review)
    }

    /// Both sides go through the later cell's ptxas and target, so that only the PTX differs.
    fn growths(&mut self, toolbox: &Toolbox) -> Result<Vec<Growth>> {
        let matrix = &toolbox.project.matrix;
        let mut by_tool: IndexMap<&Tool, Vec<(usize, [Subject; 2])>> = IndexMap::new();
        for (index, pair) in self.pairs.iter().enumerate() {
            let (Some(delta), Some(before), Some(after)) = (self.delta(index), pair.before, pair.after) else {
                continue;
            };
            let sides = [before, after].map(|cell| (code(&cell.text), after.sm));
            if delta.kind != Kind::Failing
                && !delta.alignment.edit.is_empty()
                && sides.iter().all(|side| !side.0.is_empty())
            {
                let tool = matrix.toolchain(&after.toolchain).map_or(&matrix.ptxas, |toolchain| &toolchain.ptxas);
                by_tool.entry(tool).or_default().push((index, sides));
            }
        }
        let (mut growths, mut unmeasured) = (Vec::new(), 0);
        for (tool, wanted) in by_tool {
            let usages = resources::measure(toolbox, tool, &wanted.iter().flat_map(|(_, sides)| *sides).collect())?;
            for (pair, [before, after]) in wanted {
                let (Some(old), Some(new)) = (usages.get(&before), usages.get(&after)) else {
                    unmeasured += 1;
                    continue;
                };
                for (function, old, new) in old.iter().filter_map(|(name, old)| Some((name, old, new.get(name)?))) {
                    for resource in (0..RESOURCES.len()).filter(|resource| new[*resource] > old[*resource]) {
                        let (old, new) = (old[resource], new[resource]);
                        let detail = format!("{old} → {new} in {function} on {}", after.1);
                        growths.push(Growth { resource, amount: new - old, pair, detail });
                    }
                }
            }
        }
        if unmeasured > 0 {
            let cells = text::count(unmeasured, "cell");
            self.remarks.push(format!("Resource use is not compared in {cells}, since ptxas rejects one side."));
        }
        Ok(growths)
    }

    pub fn delta(&self, pair: usize) -> Option<&Delta<'a>> {
        self.delta_of[pair].map(|delta| &self.deltas[delta])
    }

    pub fn places(&self, change: &Change) -> Vec<Place<'a>> {
        let mut by_shim: IndexMap<&str, Vec<(&str, Sm)>> = IndexMap::new();
        for cell in change.pairs.iter().map(|pair| self.pairs[*pair].cell()) {
            by_shim.entry(&cell.shim).or_default().push((&cell.toolchain, cell.sm));
        }
        let mut by_cells: IndexMap<Vec<(&str, Sm)>, Vec<&str>> = IndexMap::new();
        for (shim, mut cells) in by_shim {
            cells
                .sort_by_cached_key(|(toolchain, sm)| (self.toolchains.iter().position(|name| name == toolchain), *sm));
            by_cells.entry(cells).or_default().push(shim);
        }
        let place = |(cells, shims)| Place { shims, contexts: text::contexts(&self.toolchains, &self.targets, cells) };
        by_cells.into_iter().map(place).collect()
    }

    /// The cell that stands for the change, and its unified diff where that says more than the notes.
    pub fn example(&self, change: &Change) -> (&'a CellResult, Vec<String>) {
        let cell = self.pairs[change.pairs[0]].cell();
        let says_more = !matches!(change.kind, Kind::Refused | Kind::Removed | Kind::Form) && !cell.text.is_empty();
        let delta = self.delta(change.pairs[0]).filter(|_| says_more);
        (cell, delta.map(|delta| delta.alignment.unified()).unwrap_or_default())
    }

    /// For each kind that occurs, its changes.
    pub fn by_kind(&self) -> impl Iterator<Item = (Kind, &[Change])> {
        self.changes.chunk_by(|a, b| a.kind == b.kind).map(|changes| (changes[0].kind, changes))
    }
}

impl Change {
    pub fn cells(changes: &[Self]) -> usize {
        changes.iter().map(|change| change.pairs.len()).sum()
    }

    /// Only the largest growth of each resource is noted, and the first one noted becomes the example.
    fn note_growth(&mut self, growth: Growth) {
        let what = RESOURCES[growth.resource].0;
        if self.notes.iter().any(|note| note.what == what) {
            return;
        }
        self.notes.insert(Note::new(what, growth.detail));
        if self.kind == Kind::Instructions {
            self.kind = Kind::Resources;
            self.pairs.sort_by_key(|pair| *pair != growth.pair);
        }
    }
}
