//! How Julia is installed and found.

use super::runner::Runner;
use crate::base::error::{Error, Result};
use crate::base::supervision::Supervision;
use crate::driving::measure::version_after;
use crate::shims::hosts::julia::JuliaHost;
use crate::shims::spec::Installation;
use semver::Version;
use std::path::{Path, PathBuf};

impl Installation for JuliaHost {
    fn packages(&self, version: &str) -> Vec<String> {
        vec![format!("julia {version}.*")]
    }

    /// The path may lead to a launcher, or to a Julia that uses the system's LLVM.
    fn llvm_of(&self, prefix: &Path, supervision: Supervision) -> Result<PathBuf> {
        Ok(Runner::at(prefix, supervision)?.evaluate("print(Base.libllvm_path())")?.into())
    }

    fn version(&self, prefix: &Path, supervision: Supervision) -> Result<Version> {
        let julia = Runner::at(prefix, supervision)?;
        let printed = julia.evaluate("print(:v, VERSION)")?;
        version_after(&printed, "v").filter(|version| *version >= Version::new(1, 7, 0)).ok_or_else(|| {
            Error::io("use", &julia.path, format!("overlay method tables need Julia 1.7, and it is {printed}"))
        })
    }
}
