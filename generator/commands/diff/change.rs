//! Groups the pairs that have the same difference into changes, worst first.

use super::delta::Delta;
use super::pairing::place;
use super::resources::{self, RESOURCES, Subject};
use super::spelling::code;
use super::{Kind, Note, Pair, execution};
use crate::base::error::Result;
use crate::base::text;
use crate::commands::test::CellResult;
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::spec::Tool;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

pub struct Review<'a> {
    pub title: String,
    pub remarks: Vec<String>,
    /// The order that ranges refer to: the matrix's toolchains, then those that were removed from it.
    pub toolchains: Vec<String>,
    pub targets: Vec<Sm>,
    pub pairs: Vec<Pair<'a>>,
    /// For each pair, its position in `deltas`, or `None` if it is unchanged.
    pub delta_of: Vec<Option<usize>>,
    pub deltas: Vec<Delta<'a>>,
    /// For each pair, the largest growth of each resource that grows.
    growths: HashMap<usize, Vec<Growth>>,
    pub changes: Vec<Change>,
}

pub struct Change {
    pub kind: Kind,
    /// The notes on the example. The other cells have notes of the same kinds.
    pub notes: IndexSet<Note>,
    /// The positions of the change's pairs in the review. The first pair is the example.
    pub pairs: Vec<usize>,
}

/// Shims that have a change in the same contexts.
#[derive(Serialize)]
pub struct Place<'a> {
    pub shims: Vec<&'a str>,
    /// The contexts as ranges, such as `llvm-15..llvm-17 on sm_90, sm_90a; llvm-18 on sm_90`.
    pub contexts: String,
}

/// One resource's growth in one function.
struct Growth {
    resource: usize,
    amount: u64,
    detail: String,
}

impl<'a> Review<'a> {
    /// Reviews a single state. Only the cells that differ from their snapshots, which `recorded` holds, are compared.
    pub fn of_state(
        toolbox: &Toolbox,
        title: String,
        cells: &'a [CellResult],
        recorded: &'a [CellResult],
    ) -> Result<Self> {
        let recorded: HashMap<_, _> = recorded.iter().map(|cell| (place(cell), cell)).collect();
        let pair = |cell| Pair {
            before: recorded.get(&place(cell)).copied().or(Some(cell)),
            after: Some(cell),
            is_new: false,
        };
        Self::new(toolbox, title, cells.iter().map(pair).collect(), Vec::new())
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
            growths: HashMap::new(),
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
        let identity = toolbox.own_identity()?;
        let delta = |pair: Pair<'a>| {
            // The name of a module's file has a dot, a slash or a space, and that of a shim is an identifier.
            let is_shim = !pair.cell().shim.contains(['.', '/', ' ']);
            Delta::of(pair, |before, after| {
                let key = ("results", identity, before, after, is_shim);
                toolbox.cache.get(&key).unwrap_or_else(|| {
                    let found = execution::difference(before, after, is_shim);
                    toolbox.cache.put(&key, &found);
                    found
                })
            })
        };
        review.deltas = Vec::from_iter(distinct.into_values()).into_par_iter().map(delta).collect();

        review.growths = review.measure_growths(toolbox)?;

        let mut groups: IndexMap<_, Vec<usize>> = IndexMap::new();
        for (pair, delta) in (0..review.pairs.len()).filter_map(|pair| Some((pair, review.delta(pair)?))) {
            let has_grown = delta.kind == Kind::Instructions && review.growths.contains_key(&pair);
            let topics = if delta.kind == Kind::Spelling {
                Vec::new()
            } else {
                review.notes(pair).map(|note| note.what).unique().collect()
            };
            let key = (if has_grown { Kind::Resources } else { delta.kind }, &delta.identity, topics);
            groups.entry(key).or_default().push(pair);
        }
        let change = |((kind, ..), mut pairs): ((Kind, _, _), Vec<usize>)| {
            pairs.sort_by_key(|pair| Reverse(review.growths.get(pair).map(|growths| growths[0].amount)));
            Change { kind, notes: review.notes(pairs[0]).collect(), pairs }
        };
        let changes = groups.into_iter().map(change).sorted_by_key(|change| (change.kind, Reverse(change.pairs.len())));
        review.changes = changes.collect();
        Ok(review)
    }

    /// The notes on one pair, including its growth in resources.
    pub fn notes(&self, pair: usize) -> impl Iterator<Item = Note> {
        let growths = self.growths.get(&pair).into_iter().flatten();
        let growths = growths.map(|growth| Note::new(RESOURCES[growth.resource].0, &growth.detail));
        self.delta(pair).into_iter().flat_map(|delta| delta.notes.iter().cloned()).chain(growths)
    }

    /// Measures which resources grow. Both sides go through the later cell's ptxas and target, so that only the PTX
    /// differs.
    fn measure_growths(&mut self, toolbox: &Toolbox) -> Result<HashMap<usize, Vec<Growth>>> {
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
        let (mut growths, mut unmeasured) = (HashMap::<_, Vec<_>>::new(), 0);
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
                        growths.entry(pair).or_default().push(Growth { resource, amount: new - old, detail });
                    }
                }
            }
        }
        for own in growths.values_mut() {
            own.sort_by_key(|growth| (growth.resource, Reverse(growth.amount)));
            own.dedup_by_key(|growth| growth.resource);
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
        let delta = if says_more { self.delta(change.pairs[0]) } else { None };
        (cell, delta.map(|delta| delta.alignment.unified()).unwrap_or_default())
    }

    /// The changes, grouped by kind.
    pub fn by_kind(&self) -> impl Iterator<Item = (Kind, &[Change])> {
        self.changes.chunk_by(|a, b| a.kind == b.kind).map(|changes| (changes[0].kind, changes))
    }
}

impl Change {
    pub fn cells(changes: &[Self]) -> usize {
        changes.iter().map(|change| change.pairs.len()).sum()
    }
}
