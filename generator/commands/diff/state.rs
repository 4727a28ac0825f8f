//! The cells that a project's snapshots record, now or at a revision.

use super::copy_revision;
use crate::base::error::{Error, Result};
use crate::base::{files, text};
use crate::commands::test::{CellResult, Record, Snapshot, Status, UNREPORTED, make_canonical};
use crate::languages::Sm;
use crate::shims::dispatch::Form;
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
    /// Reads the chosen shims' snapshots at a revision and today. A pending snapshot stands in for the one that it would
    /// replace, unless that has changed since.
    pub fn then_and_now(
        root: &Path,
        folder: &Path,
        revision: &str,
        is_chosen: impl Fn(&str) -> bool,
    ) -> Result<[Self; 2]> {
        let below = folder.strip_prefix(root).unwrap_or(folder);
        let copy = copy_revision(root, revision, &[&below.to_string_lossy()])?;
        let list = |folder: &Path, suffix: &str| -> Result<BTreeMap<String, PathBuf>> {
            Ok(snapshot_files(folder, suffix)?.into_iter().filter(|(shim, _)| is_chosen(shim)).collect())
        };
        let (stale, current): (BTreeMap<_, _>, _) = list(folder, ".snap.new")?
            .into_iter()
            .partition(|(_, path)| Snapshot::has_stale_pending(&path.with_extension("")));
        let mut remarks = Vec::new();
        let ours = current.values().filter(|path| matches!(Snapshot::read(path), Ok(Some(_)))).count();
        if ours > 0 {
            let pending = text::count(ours, "pending snapshot");
            remarks.push(format!("This includes {pending}; `ptxshim test --update` accepts them."));
        }
        if !stale.is_empty() {
            let pending = text::count(stale.len(), "pending snapshot");
            remarks.push(format!("This leaves out {pending} from before the last change; run `ptxshim test`."));
        }
        let (old, mut new) = (list(&copy.path().join(below), ".snap")?, list(folder, ".snap")?);
        new.extend(current);

        let name_revision = |error: Error| {
            Error::new(error.to_string().replace(&format!("{}/", copy.path().display()), &format!("{revision}:")))
        };
        let read_both = |shim: &String| {
            let [old, new] = [&old, &new].map(|files| files.get(shim));
            let after = read_cells(shim, new)?;
            // Most snapshots are unchanged, and parsing one costs far more than comparing its text.
            let holds_today =
                |(old, new): (&PathBuf, &PathBuf)| files::read_text(new).is_ok_and(|it| files::holds(old, &it));
            let before = if old.zip(new).is_some_and(holds_today) {
                after.clone()
            } else {
                read_cells(shim, old).map_err(name_revision)?
            };
            Ok((before, after))
        };
        let shims = BTreeSet::from_iter(old.keys().chain(new.keys()));
        let (before, after): (Vec<_>, Vec<_>) =
            shims.into_par_iter().map(read_both).collect::<Result<Vec<_>>>()?.into_iter().unzip();
        let state =
            |cells: Vec<Vec<CellResult>>, remarks| Self { cells: cells.into_iter().flatten().collect(), remarks };
        Ok([state(before, Vec::new()), state(after, remarks)])
    }

    /// Takes what a run found for the cells that have a snapshot, and for failed cells and proofs, which have none.
    /// Returns whether the run had all the cells that the state has.
    pub fn overlay(&mut self, mut record: Record, is_chosen: impl Fn(&CellResult) -> bool) -> bool {
        let key = |cell: &CellResult| (cell.shim.clone(), cell.toolchain.clone(), cell.sm);
        let mut positions: HashMap<_, _> =
            self.cells.iter().enumerate().map(|(index, cell)| (key(cell), index)).collect();
        let (mut unaccepted, mut skipped, mut unreported) = (0, 0, 0);
        make_canonical(&mut record.results);
        let proofs = record.proofs.iter().map(|proof| proof.as_result());
        for result in record.results.into_iter().chain(proofs) {
            unaccepted += usize::from(result.status == Status::Failed && result.faults().next().is_none());
            match (positions.remove(&key(&result)), result.status) {
                (_, Status::Skipped) if result.problems == [UNREPORTED] => {
                    unreported += usize::from(is_chosen(&result))
                }
                (_, Status::Skipped) => skipped += 1,
                (Some(index), _) => self.cells[index] = result,
                (None, Status::Failed) => self.cells.push(result),
                (None, _) => {}
            }
        }
        unreported += positions.into_values().filter(|index| is_chosen(&self.cells[*index])).count();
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
        unreported == 0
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

    /// The toolchains and targets that the state has cells for.
    pub fn contexts(&self) -> (IndexSet<&str>, BTreeSet<Sm>) {
        self.cells.iter().map(|cell| (cell.toolchain.as_str(), cell.sm)).unzip()
    }
}

/// The folder's files with this suffix, by the name of their shim.
fn snapshot_files(folder: &Path, suffix: &str) -> Result<BTreeMap<String, PathBuf>> {
    let named = |path: PathBuf| Some((path.file_name()?.to_str()?.strip_suffix(suffix)?.to_owned(), path));
    Ok(files::entries(folder)?.into_iter().filter_map(named).collect())
}

fn read_cells(shim: &str, file: Option<&PathBuf>) -> Result<Vec<CellResult>> {
    let Some(path) = file else { return Ok(Vec::new()) };
    Ok(Snapshot::read(path)?.map(|found| cells(shim, &found)).unwrap_or_default())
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
