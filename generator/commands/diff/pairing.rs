//! Decides which cell each cell is compared with.

use super::State;
use crate::base::text;
use crate::commands::test::{CellResult, Status};
use crate::languages::Sm;
use crate::shims::spec::{Matrix, Tool, Toolchain};
use std::collections::{HashMap, HashSet};

/// Two cells to compare, of which at least one is present. A cell of a new toolchain or target has its nearest older
/// neighbour as `before`.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub before: Option<&'a CellResult>,
    pub after: Option<&'a CellResult>,
    /// Whether the earlier state lacks the cell itself.
    pub is_new: bool,
}

impl<'a> Pair<'a> {
    /// The side whose shim, toolchain and target the pair is shown under.
    pub fn cell(&self) -> &'a CellResult {
        self.after.or(self.before).expect("a pair has a side")
    }

    pub fn is_unchanged(&self) -> bool {
        let (Some(before), Some(after)) = (self.before, self.after) else { return false };
        !self.is_new && (before.form, &before.text) == (after.form, &after.text) && before.faults().eq(after.faults())
    }
}

pub fn place(cell: &CellResult) -> (&str, &str, Sm) {
    (&cell.shim, &cell.toolchain, cell.sm)
}

/// Pairs the cells of two revisions. Also returns a remark for each new toolchain and target.
pub fn across_revisions<'a>(before: &'a State, after: &'a State, matrix: &Matrix) -> (Vec<Pair<'a>>, Vec<String>) {
    let (old_toolchains, old_targets) = before.contexts();
    let (new_toolchains, new_targets) = after.contexts();
    let fresh = new_toolchains.iter().filter(|name| !old_toolchains.contains(*name));
    let toolchains: Vec<(&str, &str)> = fresh
        .filter_map(|name| Some((*name, nearest_toolchain(name, old_toolchains.iter().copied(), matrix)?)))
        .collect();
    let fresh = new_targets.difference(&old_targets);
    let targets: Vec<(Sm, Sm)> = fresh.filter_map(|sm| Some((*sm, *old_targets.range(..sm).next_back()?))).collect();
    let remark =
        |new: &dyn std::fmt::Display, old: &dyn std::fmt::Display| format!("{new} is new, and is compared with {old}.");
    let remarks = toolchains.iter().map(|(new, old)| remark(new, old));
    let remarks = remarks.chain(targets.iter().map(|(new, old)| remark(new, old))).collect();

    let earlier: HashMap<_, _> = before.cells.iter().map(|cell| (place(cell), cell)).collect();
    let pair = |cell: &'a CellResult| {
        let toolchain =
            toolchains.iter().find(|(new, _)| *new == cell.toolchain).map_or(&*cell.toolchain, |found| found.1);
        let sm = targets.iter().find(|(new, _)| *new == cell.sm).map_or(cell.sm, |found| found.1);
        let before = earlier.get(&(&*cell.shim, toolchain, sm)).copied();
        Pair { before, after: Some(cell), is_new: before.is_none_or(|before| place(before) != place(cell)) }
    };
    let later: HashSet<_> = after.cells.iter().map(place).collect();
    let gone = before.cells.iter().filter(|cell| !later.contains(&place(cell)));
    let gone = gone.map(|cell| Pair { before: Some(cell), after: None, is_new: false });
    (after.cells.iter().map(pair).chain(gone).collect(), remarks)
}

/// Finds a known toolchain of the same host. It prefers one that is alike in having a separate back end, and then the
/// nearest older one.
fn nearest_toolchain<'a>(name: &str, known: impl Iterator<Item = &'a str>, matrix: &Matrix) -> Option<&'a str> {
    let describe = |name: &str| {
        // A toolchain that has left the matrix is known only by its name.
        let (front, is_split) = match matrix.toolchain(name) {
            Ok(Toolchain { front, backend, .. }) => (front.clone(), front != backend),
            Err(_) => (Tool::from_id(name, matrix.hosts)?, false),
        };
        let Tool::Pinned { kind, version } = front else { return None };
        let mut parts = version.split('.').map(|part| part.parse::<i64>().unwrap_or(0));
        Some((kind, is_split, parts.next()? * 1000 + parts.next().unwrap_or(0)))
    };
    let (kind, is_split, version) = describe(name)?;
    let distance = |name: &'a str| {
        let other = describe(name).filter(|other| other.0 == kind)?;
        Some(((other.1 != is_split, other.2 > version, other.2.abs_diff(version)), name))
    };
    known.filter_map(distance).min().map(|(_, name)| name)
}

/// Pairs each cell of `second` with the same cell of `first`. Also returns a remark on the cells that one of them
/// skipped.
pub fn across_toolchains<'a>(cells: &'a [CellResult], first: &str, second: &str) -> (Vec<Pair<'a>>, Vec<String>) {
    let served = || cells.iter().filter(|cell| cell.status != Status::Skipped);
    let all: HashMap<_, _> = served().map(|cell| (place(cell), cell)).collect();
    let pair = |cell: &'a CellResult| {
        Some(Pair { before: Some(all.get(&(&*cell.shim, first, cell.sm))?), after: Some(cell), is_new: false })
    };
    let pairs: Vec<Pair> = served().filter(|cell| cell.toolchain == second).filter_map(pair).collect();
    let left_out = cells.len().div_ceil(2).saturating_sub(pairs.len());
    let remark = format!("Not compared, since a toolchain cannot serve the target: {}.", text::count(left_out, "cell"));
    (pairs, Vec::from_iter((left_out > 0).then_some(remark)))
}
