//! Brings a folder of generated files up to date, without touching a file that ptxshim did not write.

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::emit::{GENERATED_MARK, GeneratedFile};
use crate::hosts;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

pub struct Changes<'a> {
    folder: &'a Path,
    generated: &'a [GeneratedFile],
    pub outdated: Vec<&'a GeneratedFile>,
    /// Below the folder, like the files' paths.
    pub stale: Vec<PathBuf>,
}

fn is_ours(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = std::fs::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    String::from_utf8_lossy(&start).lines().next().is_some_and(|line| line.contains(GENERATED_MARK))
}

/// Links are not followed: they may lead out of the folder.
fn our_files(folder: &Path, below: &Path, found: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(folder.join(below)).into_iter().flatten().flatten() {
        let path = below.join(entry.file_name());
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => our_files(folder, &path, found),
            Ok(kind) if kind.is_file() && is_ours(&entry.path()) => found.push(path),
            _ => {}
        }
    }
}

impl<'a> Changes<'a> {
    /// Files that the run did not produce are stale only if it covered the whole matrix.
    pub fn find(folder: &'a Path, generated: &'a [GeneratedFile], is_whole: bool) -> Self {
        let outdated =
            generated.par_iter().filter(|file| !files::holds(&folder.join(&file.path), &file.text)).collect();
        let mut stale = Vec::new();
        let subfolders = hosts::ALL.iter().flat_map(|host| host.output_folders()).map(|it| it.name).unique();
        subfolders.filter(|_| is_whole).for_each(|name| our_files(folder, Path::new(name), &mut stale));
        let wanted: HashSet<&PathBuf> = generated.iter().map(|file| &file.path).collect();
        stale.retain(|path| !wanted.contains(path));
        stale.sort();
        Self { folder, generated, outdated, stale }
    }

    pub fn apply(&self) -> Result<()> {
        let mut paths = self.outdated.iter().map(|file| self.folder.join(&file.path));
        if let Some(foreign) = paths.find(|path| path.exists() && !is_ours(path)).filter(|_| !self.was_generated()) {
            return Err(Error::io("write", &foreign, "ptxshim did not generate that file; move it away first"));
        }
        self.outdated
            .par_iter()
            .try_for_each(|file| files::write(&self.folder.join(&file.path), file.text.as_bytes()))?;
        for path in &self.stale {
            files::remove(&self.folder.join(path))?;
            // Succeeds only for folders that are now empty.
            let folders = path.ancestors().skip(1).take_while(|folder| !folder.as_os_str().is_empty());
            folders.for_each(|folder| drop(std::fs::remove_dir(self.folder.join(folder))));
        }
        Ok(())
    }

    /// Whether an earlier run wrote these very paths, so that a file which has lost its first line is ours to rewrite.
    fn was_generated(&self) -> bool {
        let paths = || self.generated.iter().map(|file| self.folder.join(&file.path));
        paths().all(|path| path.is_file()) && paths().any(|path| is_ours(&path))
    }
}
