//! Compares results with the recorded snapshots, and records them.

use super::result::{DIFFERS, UNRECORDED};
use super::snapshot::Snapshot;
use super::{CellResult, UNREPORTED};
use crate::base::error::{Error, Result};
use crate::base::{files, progress};
use crate::languages::ptx;
use crate::shims::spec::{Project, Shim};
use indexmap::IndexMap;
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Default)]
pub struct Comparison {
    /// Each snapshot that differs, with a unified diff.
    pub mismatches: Vec<(PathBuf, String)>,
    /// What the snapshots hold for the cells that differ.
    pub recorded: Vec<CellResult>,
    pub updated: usize,
    /// The number of the project's own shims that were checked without a snapshot.
    pub unrecorded: usize,
    /// Snapshots of shims that no longer exist.
    pub orphans: Vec<PathBuf>,
}

/// Which of the shims that were run have their results recorded.
#[derive(Clone, Copy, PartialEq)]
pub enum Update {
    Nothing,
    /// Those that are [the project's own](is_own).
    Own,
    All,
}

/// Whether the project answers for the shim: it defines it, or keeps a snapshot of it.
pub fn is_own(project: &Project, shim: &Shim) -> bool {
    !shim.is_built_in || project.snapshots_folder().is_some_and(|folder| Snapshot::path(&folder, &shim.name).exists())
}

enum Verdict {
    Current,
    Updated,
    Unrecorded,
    Mismatch(PathBuf, String, Vec<CellResult>),
}

/// Fails the cells that differ, or with `update` records them. Cells that were not run keep what they had.
pub fn compare(project: &Project, results: &mut [CellResult], update: Update) -> Result<Comparison> {
    let Some(folder) = project.snapshots_folder() else { return Ok(Comparison::default()) };
    let catalogue = project.catalogue()?;
    // Only pinned toolchains have snapshots, since the others differ from machine to machine.
    let pinned = project.matrix.toolchains.iter().filter(|toolchain| toolchain.is_pinned());
    let blank = Snapshot {
        toolchains: pinned.map(|toolchain| toolchain.name.clone()).collect(),
        targets: project.matrix.targets.clone(),
        ..Snapshot::default()
    };
    let mut by_shim: IndexMap<String, Vec<&mut CellResult>> = IndexMap::new();
    for result in results.iter_mut().filter(|result| result.problems != [UNREPORTED]) {
        if blank.toolchains.contains(&result.toolchain) && blank.targets.contains(&result.sm) {
            by_shim.entry(result.shim.clone()).or_default().push(result);
        }
    }
    by_shim.retain(|_, results| results.iter().any(|result| result.has_text()));
    let keeps_snapshots = folder.is_dir();
    let is_recorded = |shim: &Shim| update == Update::All || update == Update::Own && is_own(project, shim);
    let writes = by_shim.keys().any(|shim| catalogue.shim(shim).is_ok_and(is_recorded));
    let _only_writer = (keeps_snapshots || writes).then(|| lock(&folder)).transpose()?;
    let findings = Vec::from_iter(by_shim).into_par_iter().map(|(shim, results)| {
        let shim = catalogue.shim(&shim)?;
        let is_required = keeps_snapshots && !shim.is_built_in;
        match compare_shim(&folder, &shim.name, results, blank.clone(), is_recorded(shim), is_required)? {
            Verdict::Unrecorded if shim.is_built_in => Ok(Verdict::Current),
            verdict => Ok(verdict),
        }
    });
    let mut comparison = Comparison::default();
    for finding in findings.collect::<Result<Vec<_>>>()? {
        match finding {
            Verdict::Current => {}
            Verdict::Updated => comparison.updated += 1,
            Verdict::Unrecorded => comparison.unrecorded += 1,
            Verdict::Mismatch(path, diff, recorded) => {
                comparison.mismatches.push((path, diff));
                comparison.recorded.extend(recorded);
            }
        }
    }
    let names: HashSet<&str> = catalogue.shims().iter().map(|shim| shim.name.as_str()).collect();
    let is_orphan = |path: &PathBuf| {
        let shim = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".snap"));
        shim.is_some_and(|shim| !names.contains(shim))
            && matches!(Snapshot::read(path), Ok(Some(found)) if !found.cells.is_empty())
    };
    comparison.orphans = files::entries(&folder)?.into_iter().filter(is_orphan).collect();
    Ok(comparison)
}

/// Puts the results' texts into the canonical form that snapshots hold.
pub fn make_canonical<'a>(results: impl IntoIterator<Item = &'a mut CellResult>) {
    let mut known: HashMap<Arc<str>, Arc<str>> = HashMap::new();
    for result in results {
        result.text = known.entry(result.text.clone()).or_insert_with_key(|it| ptx::canonical_form(it).into()).clone();
    }
}

/// Locks the folder, since two runs that each change some cells of one file would overwrite each other.
fn lock(folder: &Path) -> Result<File> {
    let acquire = || {
        files::create_folder(folder)?;
        File::open(folder).and_then(|file| file.lock().map(|()| file))
    };
    acquire().map_err(|cause| Error::io("lock", folder, cause))
}

fn compare_shim(
    folder: &Path,
    shim: &str,
    mut results: Vec<&mut CellResult>,
    blank: Snapshot,
    update: bool,
    is_required: bool,
) -> Result<Verdict> {
    let path = Snapshot::path(folder, shim);
    let is_whole = results.len() == blank.toolchains.len() * blank.targets.len();
    results.retain(|result| result.has_text());
    make_canonical(results.iter_mut().map(|result| &mut **result));
    let cells = Vec::from_iter(results.iter().map(|it| ((it.toolchain.clone(), it.sm), (it.form, it.text.clone()))));
    // Making the stored texts canonical is most of a comparison, so those of other cells are read only if one differs.
    if !update && !is_whole && !Snapshot::pending_path(&path).exists() {
        let ran: HashMap<_, _> = cells.iter().cloned().collect();
        if matches!(Snapshot::read_some(&path, |place| ran.contains_key(place)), Ok(Some(it)) if it.cells == ran) {
            return Ok(Verdict::Current);
        }
    }
    let mut recorded = match path.exists().then(|| Snapshot::read(&path)) {
        Some(Ok(Some(recorded))) => recorded,
        Some(Ok(None)) => return Err(Error::io("use", &path, "it is another tool's snapshot")),
        // Only a run of all of a shim's cells can replace a snapshot that cannot be read.
        Some(Err(error)) if !(update && is_whole) => return Err(error),
        None if !update && !is_required => return Ok(Verdict::Unrecorded),
        _ => Snapshot::default(),
    };
    let with_results = |base: &Snapshot| Snapshot {
        cells: base.cells.clone().into_iter().chain(cells.clone()).collect(),
        ..blank.clone()
    };
    let waiting = if is_whole { None } else { read_pending(&path) };
    let mut verdict = Verdict::Current;
    if update {
        let updated = with_results(&recorded);
        // A file that differs only in spelling is left alone.
        if updated != recorded {
            files::write(&path, updated.file_text(shim).as_bytes())?;
            recorded = updated;
            verdict = Verdict::Updated;
        }
    }
    let (mut differs, mut earlier) = (false, Vec::new());
    for (result, (place, cell)) in results.iter_mut().zip(&cells) {
        if let found @ (None | Some(false)) = recorded.cells.get(place).map(|recorded| recorded == cell) {
            earlier.extend(recorded.cells.get(place).cloned().map(|(form, text)| CellResult {
                form,
                text,
                ..result.clone()
            }));
            result.fail(if found.is_some() { DIFFERS } else { UNRECORDED }.to_owned());
            differs = true;
        }
    }
    if differs || Snapshot::pending_path(&path).exists() {
        let pending = with_results(waiting.as_ref().unwrap_or(&recorded));
        let has_changes = pending.cells.iter().any(|(place, cell)| recorded.cells.get(place) != Some(cell));
        set_pending(&path, has_changes.then(|| pending.file_text(shim)))?;
    }
    if differs {
        let before = if recorded.cells.is_empty() { String::new() } else { recorded.contents() };
        let after = with_results(&recorded).contents();
        let diff = similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(4).to_string();
        verdict = Verdict::Mismatch(path, diff, earlier);
    }
    Ok(verdict)
}

/// Reads the pending snapshot of earlier runs, unless the snapshot has changed since.
fn read_pending(path: &Path) -> Option<Snapshot> {
    let pending = Snapshot::pending_path(path);
    (pending.exists() && !Snapshot::has_stale_pending(path)).then(|| Snapshot::read(&pending).ok()?)?
}

/// Writes or removes the pending snapshot that `cargo insta review` shows. Nothing is written in CI or in a read-only
/// checkout.
fn set_pending(path: &Path, text: Option<String>) -> Result<()> {
    let pending = Snapshot::pending_path(path);
    let done = match text {
        // Another tool's pending snapshot has the same name.
        _ if matches!(Snapshot::read(&pending), Ok(None)) => Ok(()),
        Some(_) if progress::is_ci() => Ok(()),
        Some(text) => files::write(&pending, text.as_bytes()),
        None => files::remove(&pending),
    };
    done.or_else(|error| if files::is_in_read_only_folder(&pending) { Ok(()) } else { Err(error) })
}
