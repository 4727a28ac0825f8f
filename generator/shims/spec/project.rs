//! A matrix with the shims and the lock beside it.

use super::source::Source;
use super::stored_lock::{LOCK_FILE, StoredLock};
use super::{Catalogue, Lock, Matrix, Registry, Revert, ShimFiles, Wrappers, matrix_file, revert};
use crate::base::error::{Error, Result};
use crate::base::{embedded, files};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

const MATRIX_FILE: &str = "matrix.toml";

pub struct Project {
    pub matrix: Matrix,
    /// The path of the matrix, or `None` for the built-in one.
    pub matrix_path: Option<PathBuf>,
    catalogue: OnceLock<Result<Arc<Catalogue>>>,
    /// The partial catalogue that `catalogue_for` returned last.
    excerpt: Mutex<Option<Arc<Catalogue>>>,
    lock: OnceLock<Result<StoredLock>>,
    wrappers: OnceLock<Result<Wrappers>>,
    reverts: OnceLock<Result<Vec<Revert>>>,
}

impl Project {
    /// The nearest matrix.toml in `folder` or above it.
    pub fn find_matrix(folder: &Path) -> Option<PathBuf> {
        folder.ancestors().map(|ancestor| ancestor.join(MATRIX_FILE)).find(|path| path.is_file())
    }

    /// Opens the project of a matrix, or the built-in project if there is no path.
    pub fn open(matrix_path: Option<&Path>, hosts: Registry) -> Result<Self> {
        let source = match matrix_path {
            Some(path) => Source::read(path)?,
            None => Source::new(format!("built-in {MATRIX_FILE}"), embedded::MATRIX),
        };
        let matrix = matrix_file::parse(&source, matrix_path.and_then(Path::parent).unwrap_or(Path::new("")), hosts)?;
        Ok(Self {
            matrix,
            matrix_path: matrix_path.map(Path::to_owned),
            catalogue: OnceLock::new(),
            excerpt: Mutex::default(),
            lock: OnceLock::new(),
            wrappers: OnceLock::new(),
            reverts: OnceLock::new(),
        })
    }

    #[cfg(test)]
    pub fn built_in() -> Self {
        Self::open(None, crate::shims::test_hosts()).expect("the built-in matrix is valid")
    }

    /// The folder of the matrix.
    pub fn root(&self) -> Option<&Path> {
        self.matrix_path.as_deref()?.parent()
    }

    pub fn shims_folder(&self) -> Option<PathBuf> {
        Some(self.root()?.join("shims"))
    }

    pub fn snapshots_folder(&self) -> Option<PathBuf> {
        Some(self.root()?.join("tests").join("snapshots"))
    }

    pub fn lock_path(&self) -> Option<PathBuf> {
        Some(self.root()?.join(LOCK_FILE))
    }

    /// The whole catalogue. It is loaded on first use, since a module that calls no shim needs none.
    pub fn catalogue(&self) -> Result<&Catalogue> {
        self.whole_catalogue().map(|whole| &**whole)
    }

    fn shim_files(&self) -> Result<ShimFiles> {
        ShimFiles::read(self.shims_folder().as_deref(), self.wrappers()?, self.matrix.hosts)
    }

    fn whole_catalogue(&self) -> Result<&Arc<Catalogue>> {
        let load = || {
            let catalogue = self.shim_files()?.catalogue()?;
            catalogue.check_identifiers(self.matrix.toolchains.iter().map(|toolchain| toolchain.host))?;
            Ok(Arc::new(catalogue))
        };
        self.catalogue.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// A catalogue with at least the shims of these symbols and their callees. If a symbol is unknown, it is the whole
    /// one.
    pub fn catalogue_for(&self, symbols: &[&str]) -> Result<Arc<Catalogue>> {
        let mut last = self.excerpt.lock().expect("no holder panics");
        let has_all = |excerpt: &Arc<Catalogue>| symbols.iter().all(|symbol| excerpt.resolve(symbol).is_some());
        if self.catalogue.get().is_none() && !last.as_ref().is_some_and(has_all) {
            *last = self.shim_files()?.excerpt(symbols)?.map(Arc::new);
        }
        last.clone().filter(has_all).map_or_else(|| self.whole_catalogue().cloned(), Ok)
    }

    /// The wrappers for the matrix's `intrinsics`. They come from the lock, unless they were just measured.
    pub fn wrappers(&self) -> Result<&Wrappers> {
        let from_lock = || match self.matrix.intrinsics[..] {
            [] => Ok(Wrappers::new()),
            _ => self.listed_wrappers(&self.read_lock_for(|_| false)?.wrappers),
        };
        self.wrappers.get_or_init(from_lock).as_ref().map_err(Clone::clone)
    }

    pub fn set_wrappers(&self, measured: &Wrappers) {
        self.wrappers.get_or_init(|| self.listed_wrappers(measured));
    }

    fn listed_wrappers(&self, known: &Wrappers) -> Result<Wrappers> {
        let unmeasured =
            |pattern| Error::new(format!("the lock has no wrappers for `{pattern}`; run `ptxshim generate`"));
        let listed = self.matrix.intrinsics.iter();
        listed
            .map(|pattern| Ok((pattern.clone(), known.get(pattern).ok_or_else(|| unmeasured(pattern))?.clone())))
            .collect()
    }

    /// All the reverts, whether enabled or not.
    pub fn reverts(&self) -> Result<&[Revert]> {
        let loaded = self.reverts.get_or_init(|| revert::load(self.shims_folder().as_deref(), &self.matrix));
        loaded.as_deref().map_err(Clone::clone)
    }

    /// The project's lock, completed from the built-in one.
    pub fn read_lock(&self) -> Result<Lock> {
        self.read_lock_for(|_| true)
    }

    /// Reads the lock with the facts about only those intrinsics whose names are wanted.
    pub fn read_lock_for(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Lock> {
        self.stored_lock()?.read(is_wanted)
    }

    /// Whether the project's lock file differs from the built-in lock.
    pub fn has_own_lock(&self) -> Result<bool> {
        Ok(self.stored_lock()?.has_own())
    }

    fn stored_lock(&self) -> Result<&StoredLock> {
        self.lock.get_or_init(|| StoredLock::open(self.lock_path().as_deref())).as_ref().map_err(Clone::clone)
    }

    /// Returns a warning for each TOML file that lies in a subfolder of the shims, where nothing reads it.
    pub fn warnings(&self) -> Result<Vec<String>> {
        let Some(folder) = self.shims_folder() else { return Ok(Vec::new()) };
        let is_unread = |path: &PathBuf| {
            let below = path.parent().and_then(|parent| parent.strip_prefix(&folder).ok()?.to_str());
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
                && !matches!(below, Some("" | "reverts" | "repairs"))
        };
        let warning =
            |path: PathBuf| format!("{} is ignored; shim files lie directly in {}", path.display(), folder.display());
        Ok(files::tree(&folder)?.into_iter().filter(is_unread).map(warning).collect())
    }
}
