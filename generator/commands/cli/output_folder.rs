//! Brings a folder of generated files up to date, without touching a file that ptxshim did not write.

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::languages::Sm;
use crate::shims::emit::GeneratedFile;
use rayon::prelude::*;
use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};

pub struct Changes<'a> {
    folder: &'a Path,
    /// The words on a file's first line by which the command that wrote it knows it.
    mark: &'a str,
    pub outdated: Vec<&'a GeneratedFile>,
    /// The files that ptxshim wrote and no longer generates, relative to the folder.
    pub stale: Vec<PathBuf>,
}

/// Adds the file's path to its mark, so that a user's copy of it can be told from the original.
pub fn stamp(file: &mut GeneratedFile, mark: &str) {
    let start = file.text.find(mark).expect("every generated file starts with the mark");
    file.text.insert_str(start + mark.len(), &format!(" as {}", file.path.display()));
}

/// Whether ptxshim wrote the file at this very path. `is_generated` says that it would write there now.
fn is_ours(folder: &Path, mark: &str, path: &Path, is_generated: bool) -> bool {
    let mut start = Vec::new();
    let _ = std::fs::File::open(folder.join(path)).and_then(|file| file.take(512).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    let Some((_, rest)) = start.lines().next().and_then(|line| line.split_once(mark)) else { return false };
    match rest.strip_prefix(" as ") {
        Some(stamped) => stamped.starts_with(&format!("{}. ", path.display())),
        None => is_generated || has_generated_name(path),
    }
}

/// Recognises by name the files of the first release, which have no path in their mark.
fn has_generated_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = name.split_once('.').unwrap_or_default();
    let is_target = stem.parse::<Sm>().is_ok_and(|sm| sm.to_string() == stem);
    let is_known = ["ll", "rs", "sh", "yaml"].contains(&extension.trim_start_matches("overrides."));
    path.components().count() == 3 && (name == ".gitignore" || (is_target && is_known))
}

/// Collects the files below a folder. Links are not followed, since they may lead out of it.
fn plain_files(folder: &Path, below: &Path, found: &mut Vec<PathBuf>) {
    for entry in std::fs::read_dir(folder.join(below)).into_iter().flatten().flatten() {
        let path = below.join(entry.file_name());
        match entry.file_type() {
            Ok(kind) if kind.is_dir() => plain_files(folder, &path, found),
            Ok(kind) if kind.is_file() => found.push(path),
            _ => {}
        }
    }
}

impl<'a> Changes<'a> {
    /// Compares the folder with the generated files. Other marked files are stale only below the `swept` subfolders.
    pub fn find(folder: &'a Path, mark: &'a str, generated: &'a [GeneratedFile], swept: &[&str]) -> Self {
        let outdated =
            generated.par_iter().filter(|file| !files::holds(&folder.join(&file.path), &file.contents())).collect();
        let mut stale = Vec::new();
        swept.iter().for_each(|name| plain_files(folder, Path::new(name), &mut stale));
        let wanted: HashSet<&PathBuf> = generated.iter().map(|file| &file.path).collect();
        stale.retain(|path| !wanted.contains(path) && is_ours(folder, mark, path, false));
        stale.sort();
        Self { folder, mark, outdated, stale }
    }

    pub fn apply(&self) -> Result<()> {
        let has_content = |path: &Path| self.folder.join(path).metadata().is_ok_and(|metadata| metadata.len() > 0);
        let mut paths = self.outdated.iter().map(|file| &file.path);
        if let Some(foreign) = paths.find(|path| has_content(path) && !is_ours(self.folder, self.mark, path, true)) {
            let why = "ptxshim did not generate that file; move it away first";
            return Err(Error::io("write", &self.folder.join(foreign), why));
        }
        self.outdated
            .par_iter()
            .try_for_each(|file| files::write(&self.folder.join(&file.path), file.contents().as_bytes()))?;
        for path in &self.stale {
            files::remove(&self.folder.join(path))?;
            // Removal succeeds only for folders that are now empty.
            let folders = path.ancestors().skip(1).take_while(|folder| !folder.as_os_str().is_empty());
            folders.for_each(|folder| drop(std::fs::remove_dir(self.folder.join(folder))));
        }
        Ok(())
    }
}
