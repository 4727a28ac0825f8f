//! What a toolchain's back end supports, for a compiler that chooses its target by asking.

use super::Session;
use crate::base::error::{Error, Result};
use crate::driving::measure::measure_tool;
use crate::languages::{PtxVersion, Sm};

/// What a toolchain's back end supports.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Description {
    /// The version of the LLVM that emits the PTX.
    pub llvm: semver::Version,
    /// The targets that it can compile for, oldest first. They need not be the matrix's, or known to that LLVM.
    pub targets: Vec<Sm>,
    /// The PTX versions that its ptxas and the matrix allow, oldest first.
    pub ptx_versions: Vec<PtxVersion>,
    /// That LLVM's data layout for nvptx64.
    pub data_layout: String,
}

impl Session {
    /// Asks a toolchain what its back end supports. That installs the toolchain if it is missing.
    pub fn describe(&self, toolchain: &str) -> Result<Description> {
        self.threads.install(|| {
            let tools = self.project().matrix.toolchain(toolchain)?;
            let ptxas = measure_tool(&self.toolbox, &tools.ptxas)?.ptxas;
            let mut contexts = Vec::new();
            for sm in ptxas.iter().flat_map(|ptxas| ptxas.targets.keys()) {
                match self.context(toolchain, *sm) {
                    Ok(context) => contexts.push(context),
                    Err(gap) if gap.is_refusal() => {}
                    Err(error) => return Err(error),
                }
            }
            let newest = contexts.last().ok_or_else(|| Error::new(format!("`{toolchain}` can compile for no GPU")))?;
            let versions = ptxas.iter().flat_map(|ptxas| ptxas.ptx.iter().copied());
            let mut empty = self.toolbox.llvm(&tools.backend)?.load("empty", b"", newest.target.into())?;
            Ok(Description {
                llvm: newest.backend.clone(),
                targets: contexts.iter().map(|context| context.target.sm).collect(),
                ptx_versions: versions.filter(|version| *version <= newest.target.ptx_limit).collect(),
                data_layout: empty.data_layout()?,
            })
        })
    }
}
