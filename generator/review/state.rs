//! The cells that a project's snapshots record, now or at a revision.

use super::copy_revision;
use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::dispatch::Form;
use crate::spec::Sm;
use crate::verify::{CellResult, Record, Snapshot, Status, UNREPORTED};
use indexmap::IndexSet;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct State {
    pub cells: Vec<CellResult>,
    /// What a reviewer should know about where the cells come from.
    pub remarks: Vec<String>,
}

impl State {
    /// A pending snapshot stands in for the one that it would replace.
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let mut chosen: BTreeMap<String, (PathBuf, bool)> = BTreeMap::new();
        for path in files::entries(folder)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            match (name.strip_suffix(".snap"), name.strip_suffix(".snap.new")) {
                (Some(shim), _) => drop(chosen.entry(shim.to_owned()).or_insert((path, false))),
                (_, Some(shim)) => drop(chosen.insert(shim.to_owned(), (path, true))),
                _ => {}
            }
        }
        let read =
            |(shim, (path, _)): (&String, &(PathBuf, bool))| Ok(Snapshot::read(path)?.map(|found| cells(shim, &found)));
        let shims: Vec<_> = chosen.par_iter().map(read).collect::<Result<_>>()?;
        let pending =
            chosen.values().zip(&shims).filter(|((_, is_pending), cells)| *is_pending && cells.is_some()).count();
        let remark = format!(
            "This includes {}; `ptxshim test --update` accepts them.",
            text::count(pending, "pending snapshot")
        );
        Ok(Self {
            cells: shims.into_iter().flatten().flatten().collect(),
            remarks: Vec::from_iter((pending > 0).then_some(remark)),
        })
    }

    pub fn at_revision(root: &Path, folder: &Path, revision: &str) -> Result<Self> {
        let below = folder.strip_prefix(root).unwrap_or(folder);
        let copy = copy_revision(root, revision, &[&below.to_string_lossy()])?;
        let state = Self::in_folder(&copy.path().join(below));
        state.map_err(|error| {
            Error::new(error.to_string().replace(&format!("{}/", copy.path().display()), &format!("{revision}:")))
        })
    }

    /// Takes what a run found for the cells that have a snapshot, and for failed cells and proofs, which have none.
    pub fn overlay(&mut self, record: Record) {
        let key = |cell: &CellResult| (cell.shim.clone(), cell.toolchain.clone(), cell.sm);
        let positions: HashMap<_, _> = self.cells.iter().enumerate().map(|(index, cell)| (key(cell), index)).collect();
        let (mut unaccepted, mut skipped, mut unreported) = (0, 0, 0);
        let proofs = record.proofs.iter().map(|proof| proof.as_result());
        for result in record.results.into_iter().chain(proofs) {
            unaccepted += usize::from(result.status == Status::Failed && result.faults().next().is_none());
            match (positions.get(&key(&result)), result.status) {
                (_, Status::Skipped) if result.problems == [UNREPORTED] => unreported += 1,
                (_, Status::Skipped) => skipped += 1,
                (Some(index), _) => self.cells[*index] = result,
                (None, Status::Failed) => self.cells.push(result),
                (None, _) => {}
            }
        }
        if unaccepted > 0 {
            let cells = text::count(unaccepted, "cell");
            self.remarks.push(format!("The snapshots are out of date in {cells}; run `ptxshim test --update`."));
        }
        if unreported > 0 {
            self.remarks.push(format!("The run is incomplete: its reports lack {}.", text::count(unreported, "cell")));
        }
        if skipped > 0 {
            self.remarks.push(format!("The run skipped {}.", text::count(skipped, "cell")));
        }
    }

    /// Leaves out, with a remark, the snapshots of shims that no longer exist.
    pub fn drop_orphans(&mut self, shims: &HashSet<&str>) {
        let is_orphan = |cell: &CellResult| !shims.contains(cell.shim.as_str());
        let orphans: IndexSet<String> =
            self.cells.extract_if(.., |cell| is_orphan(cell)).map(|cell| cell.shim).collect();
        if !orphans.is_empty() {
            self.remarks.push(format!(
                "No shim has the name of these snapshots; delete them: {}.",
                itertools::join(orphans, ", ")
            ));
        }
    }

    /// The toolchains and targets that it has cells for.
    pub fn contexts(&self) -> (IndexSet<&str>, BTreeSet<Sm>) {
        self.cells.iter().map(|cell| (cell.toolchain.as_str(), cell.sm)).unzip()
    }
}

fn cells(shim: &str, snapshot: &Snapshot) -> Vec<CellResult> {
    let places = snapshot.toolchains.iter().flat_map(|name| snapshot.targets.iter().map(|sm| (name.clone(), *sm)));
    let cell = |place: (String, Sm)| {
        let (form, text) = snapshot.cells.get(&place)?.clone();
        let status = if form == Form::Refused { Status::Refused } else { Status::Passed };
        Some(CellResult {
            shim: shim.to_owned(),
            toolchain: place.0,
            sm: place.1,
            form,
            status,
            problems: Vec::new(),
            text,
        })
    };
    places.filter_map(cell).collect()
}
