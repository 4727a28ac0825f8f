//! A matrix with the shims and the lock beside it.

use super::source::Source;
use super::{Catalogue, Lock, Matrix, Revert, Wrappers, matrix_file, revert};
use crate::embedded;
use crate::error::{Error, Result};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const MATRIX_FILE: &str = "matrix.toml";
const LOCK_FILE: &str = "ptxshim.lock";

pub struct Project {
    pub matrix: Matrix,
    /// `None` for the built-in matrix.
    pub matrix_path: Option<PathBuf>,
    catalogue: OnceLock<Result<Catalogue>>,
    wrappers: OnceLock<Result<Wrappers>>,
    reverts: OnceLock<Result<Vec<Revert>>>,
}

impl Project {
    /// The nearest matrix.toml in `folder` or above it.
    pub fn find_matrix(folder: &Path) -> Option<PathBuf> {
        folder.ancestors().map(|ancestor| ancestor.join(MATRIX_FILE)).find(|path| path.is_file())
    }

    /// Opens the built-in project if there is no path.
    pub fn open(matrix_path: Option<&Path>) -> Result<Self> {
        let source = match matrix_path {
            Some(path) => Source::read(path)?,
            None => Source::new(format!("built-in {MATRIX_FILE}"), embedded::MATRIX),
        };
        let matrix = matrix_file::parse(&source, matrix_path.and_then(Path::parent).unwrap_or(Path::new("")))?;
        Ok(Self {
            matrix,
            matrix_path: matrix_path.map(Path::to_owned),
            catalogue: OnceLock::new(),
            wrappers: OnceLock::new(),
            reverts: OnceLock::new(),
        })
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

    /// Loaded on first use, since a module that calls no shim needs none.
    pub fn catalogue(&self) -> Result<&Catalogue> {
        let load = || Catalogue::load(self.shims_folder().as_deref(), self.wrappers()?);
        self.catalogue.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Those of the matrix's `intrinsics`: from the lock, unless they were just measured.
    pub fn wrappers(&self) -> Result<&Wrappers> {
        let from_lock = || match self.matrix.intrinsics[..] {
            [] => Ok(Wrappers::new()),
            _ => self.listed_wrappers(&self.read_lock()?.wrappers),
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

    /// All of them, whether enabled or not.
    pub fn reverts(&self) -> Result<&[Revert]> {
        let loaded = self.reverts.get_or_init(|| revert::load(self.shims_folder().as_deref(), &self.matrix.reverts));
        loaded.as_deref().map_err(Clone::clone)
    }

    /// The project's lock, completed from the built-in one.
    pub fn read_lock(&self) -> Result<Lock> {
        let built_in = || Lock::parse(&Source::new(format!("built-in {LOCK_FILE}"), embedded::LOCK));
        let Some(path) = self.lock_path().filter(|path| path.exists()) else { return built_in() };
        let source = Source::read(&path)?;
        let mut lock = Lock::parse(&source)?;
        if source.text != embedded::LOCK {
            lock.borrow_from(built_in()?);
        }
        Ok(lock)
    }
}
