//! What the commands do with a Julia toolchain, and how Julia is installed.

use super::module::{self, Calls, Contents};
use super::runner::Runner;
use super::{JuliaHost, cells};
use crate::base::error::{Error, Result};
use crate::driving::cell::{Compiled, Workload};
use crate::driving::lower::FrontEnd;
use crate::driving::measure::{Grid, measure_calls, version_after};
use crate::driving::toolchain::Toolbox;
use crate::hosts::{Host, OutputFolder};
use crate::languages::ir::Type;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::GeneratedFile;
use crate::shims::spec::layout::Extent;
use crate::shims::spec::{Catalogue, HostRef, Installation, Tool, Toolchain};
use semver::Version;
use std::path::{Path, PathBuf};
use std::time::Duration;

impl Host for JuliaHost {
    /// One file serves every Julia and target, so it is whole whatever was chosen.
    fn generate(&self, toolbox: &Toolbox, catalogue: &Catalogue, _: &Grid) -> Result<Vec<GeneratedFile>> {
        let (contexts, project) = (&all_contexts(toolbox)?, &toolbox.project);
        let dispatcher = Dispatcher { catalogue, lock: &toolbox.lock() };
        let shims = &Vec::from_iter(dispatcher.catalogue.shims());
        let reverts = &Vec::from_iter(project.reverts()?.iter().filter(|revert| revert.is_enabled));
        Ok(vec![module::write(dispatcher, &Contents { contexts, shims, reverts, calls: Calls::Measured })?])
    }

    fn output_folders(&self) -> &'static [OutputFolder] {
        &[OutputFolder { name: module::FOLDER, is_by_toolchain: false }]
    }

    fn compile_cells(&self, work: Workload) -> Result<Vec<Compiled>> {
        cells::compile(work)
    }

    fn cell_cost(&self) -> u32 {
        3
    }

    fn layouts(&self, toolbox: &Toolbox, compiler: &Tool, types: &[Type]) -> Result<Vec<Extent>> {
        Runner::of(toolbox, compiler)?.layouts(types)
    }

    fn front_end(&self) -> Option<&'static dyn FrontEnd> {
        Some(&JuliaHost)
    }

    #[cfg(test)]
    fn emit_all(&self, dispatcher: Dispatcher, contexts: &[Context]) -> Result<()> {
        let shims = &Vec::from_iter(dispatcher.catalogue.shims());
        module::write(dispatcher, &Contents { contexts, shims, reverts: &[], calls: Calls::Measured }).map(drop)
    }
}

/// Those of the matrix's Julias, measured. If it has none, other toolchains supply the targets, and the module serves
/// only unmeasured Julias.
fn all_contexts(toolbox: &Toolbox) -> Result<Vec<Context>> {
    let (matrix, catalogue) = (&toolbox.project.matrix, toolbox.project.catalogue()?);
    let rank = |toolchain: &Toolchain| {
        let is_julia = toolchain.host == &JuliaHost as HostRef;
        (is_julia, is_julia || toolchain.is_pinned(), toolchain.front.has_llvm())
    };
    let best = matrix.toolchains.iter().map(rank).max();
    let toolchains = matrix.toolchains.iter().filter(|toolchain| Some(rank(toolchain)) == best);
    let contexts = Grid::new(toolbox, toolchains.cloned().collect(), matrix.targets.clone())?.contexts;
    measure_calls(toolbox, &contexts, &catalogue.calls(catalogue.shims()), true).map(|()| contexts)
}

impl Installation for JuliaHost {
    fn packages(&self, version: &str) -> Vec<String> {
        vec![format!("julia {version}.*")]
    }

    /// The path may lead to a launcher, or to a Julia that uses the system's LLVM.
    fn llvm_of(&self, prefix: &Path, timeout: Duration) -> Result<PathBuf> {
        Ok(Runner::at(prefix, timeout)?.evaluate("print(Base.libllvm_path())")?.into())
    }

    fn version(&self, prefix: &Path, timeout: Duration) -> Result<Version> {
        let julia = Runner::at(prefix, timeout)?;
        let printed = julia.evaluate("print(:v, VERSION)")?;
        version_after(&printed, "v").filter(|version| *version >= Version::new(1, 7, 0)).ok_or_else(|| {
            Error::io("use", &julia.path, format!("overlay method tables need Julia 1.7, and it is {printed}"))
        })
    }
}
