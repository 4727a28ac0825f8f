//! Generates the header and compiles code for clang and nvcc toolchains.

mod build;
mod cells;
mod driver;
mod front_end;
mod installation;
mod layout;
mod prelude;

pub use build::{CompileCommands, add_clang_flags};

use super::{Host, OutputFolder, PtxCompiler};
use crate::base::error::Result;
use crate::driving::cell::{Cell, Compiled, Workload};
use crate::driving::lower::FrontEnd;
use crate::driving::measure::{Grid, measure_calls};
use crate::driving::toolchain::{Toolbox, cuda_headers};
use crate::languages::ir::Type;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::GeneratedFile;
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::hosts::cuda::emit::header;
use crate::shims::spec::layout::Extent;
use crate::shims::spec::{Catalogue, HostSpec, Tool};
use driver::Driver;

const FOLDER: &str = "cuda";

pub fn whole_header(toolbox: &Toolbox, catalogue: &Catalogue, contexts: &[Context]) -> Result<String> {
    measure_calls(toolbox, contexts, &catalogue.calls(catalogue.shims()), true)?;
    header::write(Dispatcher { catalogue, lock: &toolbox.lock() }, catalogue.shims().iter(), &Vec::from_iter(contexts))
}

impl Host for CudaHost {
    /// One file serves every compiler and target, so it covers the whole matrix, whichever toolchains were chosen.
    fn generate(&self, toolbox: &Toolbox, catalogue: &Catalogue, _: &Grid) -> Result<Vec<GeneratedFile>> {
        let matrix = &toolbox.project.matrix;
        let own = matrix.toolchains.iter().filter(|it| it.host.profile().language == self.profile().language);
        let contexts = Grid::new(toolbox, own.cloned().collect(), matrix.targets.clone())?.contexts;
        if !toolbox.settings.offline {
            for headers in cuda_headers::to_pin(&toolbox.lock(), matrix) {
                toolbox.installer.pin(&headers)?;
            }
        }
        let text = (!contexts.is_empty()).then(|| whole_header(toolbox, catalogue, &contexts)).transpose()?;
        Ok(Vec::from_iter(text.map(|text| GeneratedFile::new([FOLDER, header::NAME].iter().collect(), text))))
    }

    fn output_folders(&self) -> &'static [OutputFolder] {
        &[OutputFolder { name: FOLDER, is_by_toolchain: false }]
    }

    fn compile_cells(&self, work: Workload) -> Result<Vec<Compiled>> {
        Ok(cells::compile(*self, work))
    }

    fn compile_callers(&self, work: Workload, cells: &[&Cell], callers: &str) -> Compiled {
        cells::compile_callers(*self, work, cells, callers)
    }

    fn cell_cost(&self) -> u32 {
        3
    }

    fn layouts(&self, toolbox: &Toolbox, compiler: &Tool, types: &[Type]) -> Result<Vec<Extent>> {
        layout::layouts(&Driver::of(*self, toolbox, compiler)?, types)
    }

    fn front_end(&self) -> Option<&'static dyn FrontEnd> {
        (*self == Self::Clang).then_some(&Self::Clang)
    }

    fn ptx_compiler(&self) -> Option<&'static dyn PtxCompiler> {
        (*self == Self::Nvcc).then_some(&Self::Nvcc)
    }

    #[cfg(test)]
    fn emit_all(&self, dispatcher: Dispatcher, contexts: &[Context]) -> Result<()> {
        header::write(dispatcher, dispatcher.catalogue.shims().iter(), &Vec::from_iter(contexts)).map(drop)
    }
}
