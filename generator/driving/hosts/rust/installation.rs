//! How rustc is installed and found.

use super::rustc::Rustc;
use crate::base::error::{Error, Result};
use crate::base::supervision::Supervision;
use crate::driving::measure::version_after;
use crate::driving::toolchain::locate;
use crate::shims::hosts::rust::RustHost;
use crate::shims::spec::{Installation, Package};
use semver::Version;
use std::path::{Path, PathBuf};

impl Installation for RustHost {
    fn packages(&self, version: &str) -> Vec<String> {
        // `rust-src` is packaged from 1.85 on.
        let minor = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
        let names: &[&str] = if minor < Some(85) { &["rust"] } else { &["rust", "rust-src"] };
        names.iter().map(|name| format!("{name} {version}.*")).collect()
    }

    /// Skips the other dependencies, which make up a C compiler to link with, since nothing is linked.
    fn needs(&self, Package { file, .. }: &Package) -> bool {
        ["/rust-", "/libzlib-", "/libgcc-"].iter().any(|name| file.contains(name)) && !file.contains("-devel")
    }

    fn finish(&self, staging: &Path) -> Result<()> {
        Rustc { sysroot: staging.to_owned(), supervision: None }.add_device_target()
    }

    /// The path may lead to rustup's proxy.
    fn prefix_of(&self, path: &Path) -> Result<PathBuf> {
        locate::rust_sysroot(&locate::program(path, "rustc")?)
    }

    fn version_in(&self, identities: &[String]) -> Option<Version> {
        identities.iter().find_map(|identity| version_after(identity, "rustc version "))
    }

    fn runtime_libraries(&self, prefix: &Path) -> Result<Vec<PathBuf>> {
        Rustc { sysroot: prefix.to_owned(), supervision: None }.runtime_libraries()
    }

    fn version(&self, prefix: &Path, supervision: Supervision) -> Result<Version> {
        let printed = Rustc { sysroot: prefix.to_owned(), supervision: Some(supervision) }.description()?;
        version_after(&printed, "release: ").ok_or_else(|| Error::io("read the version of", prefix, printed.trim()))
    }
}
