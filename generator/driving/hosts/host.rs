//! The interface through which the commands use a host.

use crate::base::error::Result;
use crate::driving::cell::compile::compile;
use crate::driving::cell::{Cell, Compiled, Sabotage, Workload, batch};
use crate::driving::lower::{FrontEnd, Job};
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::languages::ir::Type;
use crate::shims::dispatch::Context;
use crate::shims::emit::GeneratedFile;
use crate::shims::emit::llvm::Definitions;
use crate::shims::spec::layout::Extent;
use crate::shims::spec::{Catalogue, HostSpec, Tool};
use std::path::Path;

/// A compiler that a toolchain can name, with the language that it compiles.
pub trait Host: HostSpec {
    /// Writes the files of the host's language for `generate`. `chosen` holds the selected toolchains of that language,
    /// with their facts measured. It is empty if the matrix has none.
    fn generate(&self, toolbox: &Toolbox, catalogue: &Catalogue, chosen: &Grid) -> Result<Vec<GeneratedFile>>;

    /// The folders that [`generate`](Self::generate) writes in, and in which stale files are removed.
    fn output_folders(&self) -> &'static [OutputFolder];

    /// Compiles each cell's kernels against the generated shims, as a user would. The results are in the cells' order.
    fn compile_cells(&self, work: Workload) -> Result<Vec<Compiled>>;

    /// Compiles LLVM IR that calls the shims of `cells`, which share a context. By default the toolchain's LLVMs
    /// compile it, with the lowerings that the host's own users get.
    fn compile_callers(&self, work: Workload, cells: &[&Cell], callers: &str) -> Compiled {
        let shims = work.dispatcher.catalogue.memos.get::<Definitions>().module(&batch::decided(cells));
        compile(work.toolbox, &cells[0].context.with_usable_optimiser(), &cells[0].shim.name, &(shims + callers))
    }

    /// The time that a cell takes, relative to one in LLVM IR. Shards are balanced by it.
    fn cell_cost(&self) -> u32;

    /// A module that `opt` and `llc` compile to the cell's PTX, for `test --dump-ir`.
    fn cell_ir(&self, _catalogue: &Catalogue, _cell: &Cell, _sabotage: Option<Sabotage>) -> Option<String> {
        None
    }

    /// Asks `compiler` how it lays each type out in this machine's memory.
    fn layouts(&self, toolbox: &Toolbox, compiler: &Tool, types: &[Type]) -> Result<Vec<Extent>>;

    /// The front end that compiles the profile's `source_files`, if it has any.
    fn front_end(&self) -> Option<&'static dyn FrontEnd>;

    /// The compiler that `launch` uses, if the host's source files cannot be lowered.
    fn ptx_compiler(&self) -> Option<&'static dyn PtxCompiler> {
        None
    }

    /// Writes the whole catalogue for one toolchain's contexts with no tool at hand, for the test that mutates shims.
    #[cfg(test)]
    fn emit_all(
        &self,
        dispatcher: crate::shims::dispatch::Dispatcher,
        contexts: &[crate::shims::dispatch::Context],
    ) -> Result<()>;
}

/// A folder directly below the output folder.
pub struct OutputFolder {
    pub name: &'static str,
    /// Whether the folder holds a subfolder for each toolchain, under the toolchain's name.
    pub is_by_toolchain: bool,
}

/// A host's compiler that gives no LLVM IR, and takes a source file straight to PTX.
pub trait PtxCompiler {
    /// Whether the file is in the compiler's language.
    fn takes(&self, file: &Path) -> bool;

    /// Compiles the job's source. An error in the source is a refusal.
    fn compile_to_ptx(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<String>;
}
