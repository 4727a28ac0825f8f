//! Generates the module and compiles code for Julia toolchains.

mod cells;
mod emitted;
mod front_end;
mod installation;
mod runner;

use super::{Host, OutputFolder};
use crate::base::error::Result;
use crate::driving::cell::{Compiled, Workload};
use crate::driving::lower::FrontEnd;
use crate::driving::measure::{Grid, measure_calls};
use crate::driving::toolchain::Toolbox;
use crate::languages::ir::Type;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::GeneratedFile;
use crate::shims::hosts::julia::JuliaHost;
use crate::shims::hosts::julia::emit::module::{self, Calls, Contents};
use crate::shims::spec::layout::Extent;
use crate::shims::spec::{Catalogue, HostRef, Tool, Toolchain};
use runner::Runner;

impl Host for JuliaHost {
    /// One file serves every Julia and target, so it covers the whole matrix, whichever toolchains were chosen.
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

/// Measures the contexts of the matrix's Julias. If it has none, other toolchains supply the targets, and the module
/// serves only unmeasured Julias.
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
