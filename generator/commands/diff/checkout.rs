//! Shows compilers the file system as it was at a revision.
//!
//! A source file may include any other, so a temporary folder mirrors the whole repository and the folders above it.
//! Only the files that have changed are copied. All else is a link to today's file, which also serves what git does not
//! track, such as generated headers and submodules.

use super::git::{self, repository_prefix};
use crate::base::error::{Error, Result};
use crate::base::{files, interrupt};
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use tempfile::TempDir;

const FILE_MODE: &str = ":100";
const LINK_MODE: &str = ":120000";
const SUBMODULE_MODE: &str = ":160000";

pub struct Checkout {
    mirror: TempDir,
    /// The top of the repository. This and all other paths here are absolute, and in today's file system.
    top: PathBuf,
    /// The current folder.
    here: PathBuf,
    tree: String,
    /// The files that git has been told of since the revision, each with its earlier path if it was renamed.
    added: HashMap<PathBuf, Option<PathBuf>>,
    /// The submodules that differ from the revision's.
    pub changed_submodules: Vec<String>,
}

/// What a revision has in the place of one of today's files.
pub enum Earlier {
    /// The revision has the file, under this name.
    At(PathBuf),
    Absent,
    /// git ignores the file, or it lies outside the repository.
    Unknown,
}

impl Checkout {
    /// Mirrors the repository that holds `folder`.
    pub fn new(folder: &Path, revision: &str) -> Result<Self> {
        let tree = git::tree_of(folder, revision)?;
        let here = std::env::current_dir().map_err(|cause| Error::io("find", Path::new("."), cause))?;
        let depth = repository_prefix(folder)?.matches('/').count();
        let top = resolved(&here.join(folder).join("../".repeat(depth)));
        let mirror = interrupt::scratch_folder()?;
        let mut checkout = Self { mirror, top, here, tree, added: HashMap::new(), changed_submodules: Vec::new() };

        let listed = git::fields(&checkout.top, &["ls-tree", "-r", "-d", "-z", &checkout.tree])?;
        let tracked = listed.iter().filter(|entry| entry.starts_with("040")).filter_map(|entry| entry.split_once('\t'));
        let tracked = tracked.filter(|(_, path)| git::stays_inside(path)).map(|(_, path)| checkout.top.join(path));
        let above = checkout.top.ancestors().chain(checkout.here.ancestors()).map(Path::to_owned);
        let folders: HashSet<PathBuf> = tracked.chain(above).collect();
        for folder in folders.iter().map(|folder| checkout.mirrored(folder)) {
            files::create_folder(&folder).map_err(|cause| Error::io("create", &folder, cause))?;
        }
        // Links come last, so that nothing is written through one.
        let old_links = checkout.copy_changed_files(revision)?;
        let mut links = old_links.into_iter().chain(folders.iter().flat_map(|folder| checkout.links_to_today(folder)));
        links.try_for_each(|(path, target)| match symlink(target, checkout.mirrored(&path)) {
            Err(cause) if cause.kind() != std::io::ErrorKind::AlreadyExists => Err(Error::io("mirror", &path, cause)),
            _ => Ok(()),
        })?;
        drop(links);
        Ok(checkout)
    }

    fn mirrored(&self, path: &Path) -> PathBuf {
        self.mirror.path().join(path.strip_prefix("/").unwrap_or(path))
    }

    /// Writes the revision's version of each file that differs. Returns each link that differs, with its target.
    fn copy_changed_files(&mut self, revision: &str) -> Result<Vec<(PathBuf, PathBuf)>> {
        let listed = git::fields(&self.top, &["diff-index", "--raw", "-z", "--find-renames", &self.tree, "--"])?;
        let (mut listed, mut blobs, mut link_blobs) = (listed.iter(), Vec::new(), Vec::new());
        while let (Some(description), Some(path)) = (listed.next(), listed.next()) {
            let [mode, _, id, _, status] = description.split(' ').collect::<Vec<_>>()[..] else { continue };
            if status == "A" {
                self.added.insert(self.top.join(path), None);
            } else if status.starts_with('R') {
                self.added.extend(listed.next().map(|new| (self.top.join(new), Some(self.top.join(path)))));
            }
            match mode {
                _ if !git::stays_inside(path) => {}
                SUBMODULE_MODE => self.changed_submodules.push(path.clone()),
                LINK_MODE => link_blobs.push((id, path.as_str())),
                _ if mode.starts_with(FILE_MODE) => blobs.push((id, path.as_str())),
                _ => {}
            }
        }
        git::read_blobs(&self.top, revision, &blobs, |path, contents| {
            files::write(&self.mirrored(&self.top.join(path)), contents)
        })?;
        let mut links = Vec::new();
        git::read_blobs(&self.top, revision, &link_blobs, |path, target| {
            links.push((self.top.join(path), self.link_target(Path::new(OsStr::from_bytes(target)))));
            Ok(())
        })?;
        Ok(links)
    }

    /// Where the copy of a link leads: to the same place in the mirror.
    fn link_target(&self, target: &Path) -> PathBuf {
        if target.is_absolute() { self.mirrored(target) } else { target.to_owned() }
    }

    /// A link for each entry that the folder has today, if it still exists.
    fn links_to_today(&self, folder: &Path) -> impl Iterator<Item = (PathBuf, PathBuf)> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| !self.added.contains_key(path)).map(|path| {
            let target = fs::read_link(&path).map_or_else(|_| path.clone(), |target| self.link_target(&target));
            (path, target)
        })
    }

    /// A name for the file or folder that leads to today's from the current folder, and to the revision's during
    /// [`enter`](Self::enter).
    pub fn name(&self, path: &Path) -> PathBuf {
        let absolute = resolved(&self.here.join(path));
        if !absolute.starts_with(&self.top) || path == Path::new("-") {
            return path.to_owned();
        }
        let shared = self.here.components().zip(absolute.components()).take_while(|(a, b)| a == b).count();
        let up = self.here.components().skip(shared).map(|_| Component::ParentDir);
        let relative = PathBuf::from_iter(up.chain(absolute.components().skip(shared)));
        if relative.as_os_str().is_empty() { ".".into() } else { relative }
    }

    pub fn earlier(&self, file: &Path) -> Result<Earlier> {
        let absolute = resolved(&self.here.join(file));
        let (Ok(inside), false) = (absolute.strip_prefix(&self.top), file == Path::new("-")) else {
            return Ok(Earlier::Unknown);
        };
        let lists = |command: &[&str]| {
            let path = inside.to_string_lossy();
            git::fields(&self.top, &[&["--literal-pathspecs"], command, &["--", &path]].concat())
                .map(|it| !it.is_empty())
        };
        Ok(match self.added.get(&absolute) {
            Some(Some(old)) => Earlier::At(self.name(old)),
            Some(None) => Earlier::Absent,
            None if lists(&["ls-tree", "-z", &self.tree])? => Earlier::At(self.name(file)),
            None if !file.exists() || lists(&["ls-files", "-z", "--others", "--exclude-standard"])? => Earlier::Absent,
            None => Earlier::Unknown,
        })
    }

    /// Whether the revision's file system has a file of this [name](Self::name).
    pub fn has(&self, name: &Path) -> bool {
        self.mirrored(&self.here).join(name).exists()
    }

    /// Does the work with the process's current folder in the mirror. Both sides then compile a file under one name,
    /// which matters since an assertion or a panic puts that name into the PTX.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let change =
            |folder: &Path| std::env::set_current_dir(folder).map_err(|cause| Error::io("enter", folder, cause));
        change(&self.mirrored(&self.here))?;
        let outcome = work();
        change(&self.here).and(outcome)
    }
}

/// Resolves the links and the `..` in the part of an absolute path that is an existing folder.
fn resolved(path: &Path) -> PathBuf {
    let through = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
    let found = path.ancestors().filter(|folder| folder.is_dir()).find_map(through);
    found.as_deref().unwrap_or(path).components().collect()
}
