//! The toolchains and targets that a session compiles for.

use crate::base::error::Result;
use crate::languages::{PtxVersion, Sm};
use crate::shims::hosts;
use crate::shims::spec::{Project, Tool, ToolKind, Toolchain};
use std::path::Path;

/// Toolchains and targets, with the shims, reverts and lock that go with them.
pub struct Matrix(pub(crate) Project);

impl Matrix {
    /// The matrix that ptxshim comes with. Its toolchain `local` is rustc's own LLVM, and needs no download.
    pub fn built_in() -> Result<Self> {
        Project::open(None, hosts::registry()).map(Self)
    }

    /// Reads a `matrix.toml`. The project's shims and lock are looked for beside it.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Project::open(Some(path.as_ref()), hosts::registry()).map(Self)
    }

    /// A matrix of one toolchain, with the built-in targets and shims.
    ///
    /// `llvm` is a shared libLLVM or its prefix, and `ptxas` is the program or its prefix. With no `ptxas`, the
    /// built-in matrix's is used if it is installed, and otherwise the PTX is not assembled and a note says so.
    pub fn of_toolchain(name: &str, llvm: &Path, ptxas: Option<&Path>) -> Result<Self> {
        let Self(mut project) = Self::built_in()?;
        let matrix = &mut project.matrix;
        if let Some(path) = ptxas {
            matrix.ptxas = Tool::Path { kind: ToolKind::Ptxas, path: path.to_owned() };
        }
        let llvm = Tool::Path { kind: ToolKind::Llvm, path: llvm.to_owned() };
        matrix.toolchains = vec![Toolchain {
            name: name.to_owned(),
            host: matrix.toolchain("local")?.host,
            front: llvm.clone(),
            backend: llvm,
            ptxas: matrix.ptxas.clone(),
        }];
        Ok(Self(project))
    }

    /// Sets the newest PTX version that the output may use, as the matrix's `ptx` key does.
    pub fn limit_ptx(&mut self, version: PtxVersion) {
        self.0.matrix.ptx = Some(version);
    }

    /// The names of the toolchains, in the matrix's order.
    pub fn toolchains(&self) -> impl Iterator<Item = &str> {
        self.0.matrix.toolchains.iter().map(|toolchain| toolchain.name.as_str())
    }

    /// The targets, oldest first.
    pub fn targets(&self) -> &[Sm] {
        &self.0.matrix.targets
    }

    /// What the command line would warn of as it opens the project.
    pub fn warnings(&self) -> Result<Vec<String>> {
        self.0.warnings()
    }
}
