//! Chooses the matrix and the toolchain for a caller that has no flag for them, such as a compiler's back end.

use super::{Matrix, Session};
use crate::base::error::{Error, Result};
use crate::driving::measure::measure_tool;
use crate::shims::spec::Project;
use std::env;
use std::path::{Path, PathBuf};

impl Matrix {
    /// The matrix that `PTXSHIM_MATRIX` names, else the nearest `matrix.toml` in the current folder or above, else the
    /// built-in one.
    pub fn from_env() -> Result<Self> {
        Self::from_env_in(Path::new("."))
    }

    pub(crate) fn from_env_in(folder: &Path) -> Result<Self> {
        let named = env::var_os("PTXSHIM_MATRIX").filter(|path| !path.is_empty()).map(PathBuf::from);
        let nearest = || Project::find_matrix(&std::path::absolute(folder).ok()?);
        named.or_else(nearest).map_or_else(Self::built_in, Self::read)
    }

    /// The toolchain that `PTXSHIM_TOOLCHAIN` names, else the [default one](Self::default_toolchain).
    pub fn toolchain_from_env(&self) -> Result<&str> {
        self.named_toolchain()?.map_or_else(|| self.default_toolchain(), Ok)
    }

    pub(crate) fn named_toolchain(&self) -> Result<Option<&str>> {
        let Some(name) = env::var_os("PTXSHIM_TOOLCHAIN").filter(|name| !name.is_empty()) else {
            return Ok(None);
        };
        let toolchain = self.0.matrix.toolchain(&name.to_string_lossy());
        Ok(Some(&toolchain.map_err(|error| Error::new(format!("in PTXSHIM_TOOLCHAIN: {error}")))?.name))
    }

    /// A project's first toolchain that takes LLVM IR. For the built-in matrix it is the newest LLVM, which reads the
    /// bitcode of all the others and needs no Rust.
    pub fn default_toolchain(&self) -> Result<&str> {
        let mut candidates = self.0.matrix.toolchains.iter().filter(|toolchain| toolchain.host.profile().has_llvm);
        let chosen = match self.0.matrix_path {
            Some(_) => candidates.next(),
            None => candidates.rev().max_by_key(|toolchain| toolchain.front.llvm_major()),
        };
        let chosen = chosen.ok_or_else(|| Error::new("the matrix has no toolchain that takes LLVM IR"))?;
        Ok(&chosen.name)
    }
}

impl Session {
    /// The version of the LLVM with which a toolchain emits PTX. Nothing is installed if the lock has it.
    pub fn back_end_version(&self, toolchain: &str) -> Result<semver::Version> {
        let backend = &self.project().matrix.toolchain(toolchain)?.backend;
        let facts = self.threads.install(|| measure_tool(&self.toolbox, backend))?;
        facts.llvm.map(|llvm| llvm.version).ok_or_else(|| Error::new(format!("{backend} has no LLVM")))
    }
}
