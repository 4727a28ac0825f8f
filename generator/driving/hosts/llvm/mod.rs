//! Generates the libraries and compiles code for LLVM toolchains.

mod cells;

use super::{Host, OutputFolder};
use crate::base::error::Result;
use crate::driving::cell::batch::compile_in_batches;
use crate::driving::cell::compile::compile_for_each;
use crate::driving::cell::{Cell, Compiled, Sabotage, Workload};
use crate::driving::lower::{self, FrontEnd};
use crate::driving::measure::{Grid, llvm_layouts};
use crate::driving::toolchain::Toolbox;
use crate::languages::ir::Type;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::GeneratedFile;
use crate::shims::hosts::llvm::LlvmHost;
use crate::shims::hosts::llvm::emit::{library, reverts};
use crate::shims::spec::layout::Extent;
use crate::shims::spec::{Catalogue, Tool};
use rayon::prelude::*;

impl Host for LlvmHost {
    fn generate(&self, toolbox: &Toolbox, catalogue: &Catalogue, chosen: &Grid) -> Result<Vec<GeneratedFile>> {
        let mut scripts = Vec::new();
        for context in &chosen.contexts {
            let recipe = lower::recipe(toolbox, context, &lower::Job::new("", b""))?;
            let pipeline = lower::reverted_pipeline(toolbox, context, &recipe, lower::DEFAULT_PASSES)?;
            scripts.extend(reverts::files(&recipe, context, &pipeline));
        }
        let dispatcher = Dispatcher { catalogue, lock: &toolbox.lock() };
        let libraries = chosen.contexts.par_iter().with_max_len(1).map(|context| library::library(dispatcher, context));
        libraries.chain(scripts.into_par_iter().map(Ok)).collect()
    }

    fn output_folders(&self) -> &'static [OutputFolder] {
        &[
            OutputFolder { name: library::FOLDER, is_by_toolchain: true },
            OutputFolder { name: reverts::FOLDER, is_by_toolchain: true },
        ]
    }

    fn compile_cells(&self, work: Workload) -> Result<Vec<Compiled>> {
        let compile = |cells: &[&Cell], contexts: &[&Context]| {
            let source = cells::test_module(work.dispatcher.catalogue, cells, work.sabotage);
            let sources = Vec::from_iter(contexts.iter().map(|context| (*context, source.as_str())));
            compile_for_each(work.toolbox, &cells[0].shim.name, &sources)
        };
        let groups = Vec::from_iter(work.cells.chunk_by(|a, b| a.has_source_of(b)));
        // The batches are small enough to keep every thread busy. Past 64 cells in a module, LLVM is no quicker for
        // each.
        let batch_size = (groups.len() / (4 * rayon::current_num_threads())).clamp(16, 64);
        Ok(compile_in_batches(&groups, batch_size, work.tick, compile))
    }

    fn cell_cost(&self) -> u32 {
        1
    }

    fn cell_ir(&self, catalogue: &Catalogue, cell: &Cell, sabotage: Option<Sabotage>) -> Option<String> {
        Some(cells::instructions(cell) + &cells::test_module(catalogue, &[cell], sabotage))
    }

    fn layouts(&self, toolbox: &Toolbox, compiler: &Tool, types: &[Type]) -> Result<Vec<Extent>> {
        llvm_layouts(toolbox, compiler, types, true)
    }

    fn front_end(&self) -> Option<&'static dyn FrontEnd> {
        None
    }

    #[cfg(test)]
    fn emit_all(&self, dispatcher: Dispatcher, contexts: &[Context]) -> Result<()> {
        contexts.iter().try_for_each(|context| library::library(dispatcher, context).map(drop))
    }
}
