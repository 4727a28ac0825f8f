//! The interface for installing and finding a host's compiler. `driving::hosts` implements it, and `driving::toolchain`
//! calls it.

use super::{LlvmFacts, Package};
use crate::base::error::{Error, Result};
use crate::base::supervision::Supervision;
use semver::Version;
use std::path::{Path, PathBuf};

pub trait Installation: Sync {
    /// The conda-forge packages that make up this version, as match specs: `julia 1.10.*`.
    fn packages(&self, version: &str) -> Vec<String>;

    /// Whether a package among the solved dependencies must be downloaded.
    fn needs(&self, _package: &Package) -> bool {
        true
    }

    /// The CUDA release whose headers are among those packages, if the compiler can be given another release's.
    fn bundled_cuda_headers(&self) -> Option<&'static str> {
        None
    }

    /// Completes the unpacked packages, before they are moved into place.
    fn finish(&self, _staging: &Path) -> Result<()> {
        Ok(())
    }

    /// The prefix of a compiler that the matrix names by path.
    fn prefix_of(&self, path: &Path) -> Result<PathBuf> {
        Ok(path.to_owned())
    }

    /// The libLLVM of a compiler that the matrix names by path, or a prefix that holds it.
    fn llvm_of(&self, prefix: &Path, _supervision: Supervision) -> Result<PathBuf> {
        Ok(prefix.to_owned())
    }

    /// The version of this compiler that a module's `!llvm.ident` names, if it has runtime libraries to link.
    fn version_in(&self, _identities: &[String]) -> Option<Version> {
        None
    }

    /// The bitcode or archives that this compiler's modules for the GPU call into.
    fn runtime_libraries(&self, _prefix: &Path) -> Result<Vec<PathBuf>> {
        Ok(Vec::new())
    }

    /// Probes the back end of a compiler that has no libLLVM to load.
    fn closed_back_end(&self, prefix: &Path, _supervision: Supervision) -> Result<LlvmFacts> {
        Err(Error::io("find the back end of", prefix, "it is neither a libLLVM nor described by its host"))
    }

    /// Runs the compiler to learn its version.
    fn version(&self, prefix: &Path, supervision: Supervision) -> Result<Version>;
}
