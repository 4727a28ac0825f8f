//! Compares results with the recorded snapshots, and records them.

use super::result::{DIFFERS, UNRECORDED};
use super::snapshot::Snapshot;
use super::{CellResult, Status};
use crate::base::error::Result;
use crate::base::files;
use crate::spec::Project;
use indexmap::IndexMap;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Comparison {
    /// Each snapshot that differs, with a unified diff.
    pub mismatches: Vec<(PathBuf, String)>,
    pub updated: usize,
    /// Shims that were checked without a snapshot.
    pub unrecorded: usize,
    /// Snapshots of shims that no longer exist.
    pub orphans: Vec<PathBuf>,
}

enum Verdict {
    Current,
    Updated,
    Unrecorded,
    Mismatch(PathBuf, String),
}

/// Fails the cells that differ, or with `update` records them. Cells that were not run keep what they had.
pub fn compare(project: &Project, results: &mut [CellResult], update: bool) -> Result<Comparison> {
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
    for result in results.iter_mut().filter(|result| matches!(result.status, Status::Passed | Status::Refused)) {
        if blank.toolchains.contains(&result.toolchain) && blank.targets.contains(&result.sm) {
            by_shim.entry(result.shim.clone()).or_default().push(result);
        }
    }
    let keeps_snapshots = folder.is_dir();
    let findings = Vec::from_iter(by_shim).into_par_iter().map(|(shim, results)| {
        let is_required = keeps_snapshots && !catalogue.shim(&shim)?.is_built_in;
        compare_shim(&folder, &shim, results, blank.clone(), update, is_required)
    });
    let mut comparison = Comparison::default();
    for finding in findings.collect::<Result<Vec<_>>>()? {
        match finding {
            Verdict::Current => {}
            Verdict::Updated => comparison.updated += 1,
            Verdict::Unrecorded => comparison.unrecorded += 1,
            Verdict::Mismatch(path, diff) => comparison.mismatches.push((path, diff)),
        }
    }
    let names: std::collections::HashSet<&str> = catalogue.shims().iter().map(|shim| shim.name.as_str()).collect();
    let is_orphan = |path: &PathBuf| {
        let shim = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".snap"));
        shim.is_some_and(|shim| !names.contains(shim)) && matches!(Snapshot::read(path), Ok(Some(_)))
    };
    comparison.orphans = files::entries(&folder)?.into_iter().filter(is_orphan).collect();
    Ok(comparison)
}

fn compare_shim(
    folder: &Path,
    shim: &str,
    mut results: Vec<&mut CellResult>,
    mut new: Snapshot,
    update: bool,
    is_required: bool,
) -> Result<Verdict> {
    let (path, pending) = (folder.join(format!("{shim}.snap")), folder.join(format!("{shim}.snap.new")));
    let old = match path.exists().then(|| Snapshot::read(&path)) {
        Some(Ok(Some(old))) => old,
        Some(Ok(None)) => return Err(crate::Error::io("use", &path, "it is another tool's snapshot")),
        Some(Err(error)) if !update => return Err(error),
        None if !update && !is_required => return Ok(Verdict::Unrecorded),
        _ => Snapshot::default(),
    };
    new.cells.clone_from(&old.cells);
    let mut differs = false;
    for result in &mut results {
        let recorded = new.cells.insert((result.toolchain.clone(), result.sm), (result.form, result.text.clone()));
        if !update && recorded != Some((result.form, result.text.clone())) {
            result.fail(if recorded.is_some() { DIFFERS } else { UNRECORDED }.to_owned());
            differs = true;
        }
    }
    if differs {
        // Locally the change waits for `cargo insta review`. CI only fails.
        if std::env::var_os("CI").is_none_or(|value| matches!(value.to_str(), Some("" | "0" | "false"))) {
            files::write_if_changed(&pending, &new.file_text(shim))?;
        }
        let before = if old.cells.is_empty() { String::new() } else { old.contents() };
        let diff = similar::TextDiff::from_lines(&before, &new.contents()).unified_diff().context_radius(4).to_string();
        return Ok(Verdict::Mismatch(path, diff));
    }
    let was_written = update && files::write_if_changed(&path, &new.file_text(shim))?;
    if update || results.len() == new.toolchains.len() * new.targets.len() {
        files::remove(&pending)?;
    }
    Ok(if was_written { Verdict::Updated } else { Verdict::Current })
}
