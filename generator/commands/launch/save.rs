//! Writes the buffers of finished launches, without touching a file that an earlier `--save` did not write.

use super::{Suite, npy};
use crate::base::error::{Error, Result};
use crate::base::files;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// This file in the folder has a line for each saved file, with its digest and its path.
const RECORD: &str = ".ptxshim.saved";

fn record_line(path: &Path, contents: &[u8]) -> String {
    format!("{} {}\n", blake3::hash(contents), path.display())
}

/// Returns the number of files written. Each listed launch has a folder of its own, and so has each of several contexts.
pub fn save(folder: &Path, suites: &[Suite], are_listed: bool, inputs: &[PathBuf]) -> Result<usize> {
    let mut wanted = Vec::new();
    for suite in suites {
        for run in &suite.runs {
            let mut below = PathBuf::from(if are_listed { suite.name.as_str() } else { "" });
            if suite.runs.len() > 1 {
                below.extend(run.toolchain.iter().chain([&run.sm.to_string()]));
            }
            let buffers = run.launched.iter().flat_map(|launched| launched.buffers());
            wanted.extend(buffers.map(|(name, buffer)| (below.join(format!("{name}.npy")), buffer)));
        }
    }
    if wanted.is_empty() {
        return Ok(0);
    }
    let record_path = folder.join(RECORD);
    let recorded = if record_path.exists() { files::read_text(&record_path)? } else { String::new() };
    let mut record = BTreeSet::from_iter(recorded.split_inclusive('\n').map(str::to_owned));
    let mut replaced = Vec::new();
    for (below, _) in &wanted {
        let path = folder.join(below);
        if inputs.iter().any(|input| files::is_same(input, &path)) {
            return Err(Error::io("write", &path, "it is also an input; save to another folder"));
        }
        if path.symlink_metadata().is_ok() {
            let line = std::fs::read(&path).ok().map(|contents| record_line(below, &contents));
            let why = "`--save` did not write that file; move it away, or save to another folder";
            replaced.push(line.filter(|line| record.contains(line)).ok_or_else(|| Error::io("write", &path, why))?);
        }
    }
    // The record first holds both the old and the new contents, so that an interrupted run leaves no unknown file.
    let write_record = |lines: &BTreeSet<String>| files::write(&record_path, itertools::join(lines, "").as_bytes());
    let added = Vec::from_iter(wanted.iter().map(|(below, buffer)| record_line(below, &npy::encode(buffer))));
    record.extend(added.iter().cloned());
    write_record(&record)?;
    wanted.iter().try_for_each(|(below, buffer)| files::write(&folder.join(below), &npy::encode(buffer)))?;
    record.retain(|line| added.contains(line) || !replaced.contains(line));
    write_record(&record).map(|()| wanted.len())
}
