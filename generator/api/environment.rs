//! Chooses the matrix and the toolchain for a caller that has no flag for them, such as a compiler's back end.

use super::Matrix;
use crate::base::error::{Error, Result};
use crate::shims::spec::Project;
use std::env;
use std::path::PathBuf;

impl Matrix {
    /// The matrix that `PTXSHIM_MATRIX` names, else the nearest `matrix.toml` in the current folder or above, else the
    /// built-in one.
    pub fn from_env() -> Result<Self> {
        let named = env::var_os("PTXSHIM_MATRIX").filter(|path| !path.is_empty()).map(PathBuf::from);
        let nearest = || Project::find_matrix(&env::current_dir().ok()?);
        named.or_else(nearest).map_or_else(Self::built_in, Self::read)
    }

    /// The toolchain that `PTXSHIM_TOOLCHAIN` names, else the [default one](Self::default_toolchain).
    pub fn toolchain_from_env(&self) -> Result<&str> {
        let Some(name) = env::var_os("PTXSHIM_TOOLCHAIN").filter(|name| !name.is_empty()) else {
            return self.default_toolchain();
        };
        let toolchain = self.0.matrix.toolchain(&name.to_string_lossy());
        Ok(&toolchain.map_err(|error| Error::new(format!("in PTXSHIM_TOOLCHAIN: {error}")))?.name)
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
