//! What the commands do with a Rust toolchain, and how rustc is installed.

use super::rustc::Rustc;
use super::{RustHost, cells, module};
use crate::base::error::{Error, Result};
use crate::driving::cell::{Compiled, Workload};
use crate::driving::lower::FrontEnd;
use crate::driving::measure::{Grid, version_after};
use crate::driving::toolchain::{Toolbox, locate};
use crate::hosts::{Host, OutputFolder};
use crate::languages::ir::Type;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::GeneratedFile;
use crate::shims::spec::layout::Extent;
use crate::shims::spec::{Catalogue, Installation, Package, Tool};
use rayon::prelude::*;
use semver::Version;
use std::path::{Path, PathBuf};
use std::time::Duration;

const FOLDER: &str = "rust";

impl Host for RustHost {
    fn generate(&self, toolbox: &Toolbox, catalogue: &Catalogue, chosen: &Grid) -> Result<Vec<GeneratedFile>> {
        let dispatcher = Dispatcher { catalogue, lock: &toolbox.lock() };
        let libraries = chosen.contexts.par_iter().with_max_len(1).map(|context| library(dispatcher, context));
        let mut files: Vec<GeneratedFile> = libraries.collect::<Result<_>>()?;
        if !chosen.toolchains.is_empty() {
            files.push(GeneratedFile { path: [FOLDER, "layout.rs"].iter().collect(), text: module::cpu_module() });
        }
        Ok(files)
    }

    fn output_folders(&self) -> &'static [OutputFolder] {
        &[OutputFolder { name: FOLDER, is_by_toolchain: true }]
    }

    fn compile_cells(&self, work: Workload) -> Result<Vec<Compiled>> {
        Ok(cells::compile(work))
    }

    fn cell_cost(&self) -> u32 {
        3
    }

    fn layouts(&self, toolbox: &Toolbox, compiler: &Tool, types: &[Type]) -> Result<Vec<Extent>> {
        Rustc::of(toolbox, compiler)?.layouts(types)
    }

    fn front_end(&self) -> Option<&'static dyn FrontEnd> {
        Some(&RustHost)
    }

    #[cfg(test)]
    fn emit_all(&self, dispatcher: Dispatcher, contexts: &[Context]) -> Result<()> {
        contexts.iter().try_for_each(|context| library(dispatcher, context).map(drop))
    }
}

/// The whole catalogue for one context.
fn library(dispatcher: Dispatcher, context: &Context) -> Result<GeneratedFile> {
    let decided = dispatcher.closure(dispatcher.catalogue.variants(), context)?;
    Ok(GeneratedFile {
        path: [FOLDER, &context.toolchain.name, &format!("{}.rs", context.target.sm)].iter().collect(),
        text: module::device_module(dispatcher.catalogue, &decided, context)?,
    })
}

impl Installation for RustHost {
    fn packages(&self, version: &str) -> Vec<String> {
        // `rust-src` is packaged from 1.85 on.
        let minor = version.split('.').nth(1).and_then(|minor| minor.parse().ok());
        let names: &[&str] = if minor < Some(85) { &["rust"] } else { &["rust", "rust-src"] };
        names.iter().map(|name| format!("{name} {version}.*")).collect()
    }

    /// The rest is a C compiler to link with, and nothing is linked.
    fn needs(&self, Package { file, .. }: &Package) -> bool {
        ["/rust-", "/libzlib-", "/libgcc-"].iter().any(|name| file.contains(name)) && !file.contains("-devel")
    }

    fn finish(&self, staging: &Path) -> Result<()> {
        Rustc { sysroot: staging.to_owned(), timeout: None }.add_device_target()
    }

    /// The path may lead to rustup's proxy.
    fn prefix_of(&self, path: &Path) -> Result<PathBuf> {
        locate::rust_sysroot(&locate::program(path, "rustc")?)
    }

    fn version_in(&self, identities: &[String]) -> Option<Version> {
        identities.iter().find_map(|identity| version_after(identity, "rustc version "))
    }

    fn runtime_libraries(&self, prefix: &Path) -> Result<Vec<PathBuf>> {
        Rustc { sysroot: prefix.to_owned(), timeout: None }.runtime_libraries()
    }

    fn version(&self, prefix: &Path, timeout: Duration) -> Result<Version> {
        let printed = Rustc { sysroot: prefix.to_owned(), timeout: Some(timeout) }.description()?;
        version_after(&printed, "release: ").ok_or_else(|| Error::io("read the version of", prefix, printed.trim()))
    }
}
