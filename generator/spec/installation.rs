//! How a host's compiler is installed and found. Its folder in `hosts` implements this, and `toolchain` calls it.

use super::Package;
use crate::base::error::Result;
use semver::Version;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub trait Installation: Sync {
    /// The conda-forge packages that make up this version, as match specs: `julia 1.10.*`.
    fn packages(&self, version: &str) -> Vec<String>;

    /// Whether one of those packages, or of their dependencies, is worth its download.
    fn needs(&self, _package: &Package) -> bool {
        true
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
    fn llvm_of(&self, prefix: &Path, _timeout: Duration) -> Result<PathBuf> {
        Ok(prefix.to_owned())
    }

    /// Asks the compiler.
    fn version(&self, prefix: &Path, timeout: Duration) -> Result<Version>;
}
