//! Generates the modules and compiles code for Rust toolchains.

pub mod cargo;
mod cells;
mod front_end;
mod installation;
mod rustc;

use super::{Host, OutputFolder};
use crate::base::error::Result;
use crate::driving::cell::{Compiled, Workload};
use crate::driving::lower::FrontEnd;
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::languages::ir::Type;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::GeneratedFile;
use crate::shims::hosts::rust::{RustHost, module};
use crate::shims::spec::layout::Extent;
use crate::shims::spec::{Catalogue, Tool};
use rayon::prelude::*;
use rustc::Rustc;

const FOLDER: &str = "rust";

impl Host for RustHost {
    fn generate(&self, toolbox: &Toolbox, catalogue: &Catalogue, chosen: &Grid) -> Result<Vec<GeneratedFile>> {
        let dispatcher = Dispatcher { catalogue, lock: &toolbox.lock() };
        let libraries = chosen.contexts.par_iter().with_max_len(1).map(|context| library(dispatcher, context));
        let mut files: Vec<GeneratedFile> = libraries.collect::<Result<_>>()?;
        if !chosen.toolchains.is_empty() {
            files.push(GeneratedFile::new([FOLDER, "layout.rs"].iter().collect(), module::cpu_module()));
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

/// Writes the whole catalogue for one context.
fn library(dispatcher: Dispatcher, context: &Context) -> Result<GeneratedFile> {
    let decided = dispatcher.closure(dispatcher.catalogue.variants(), context)?;
    Ok(GeneratedFile::new(
        [FOLDER, &context.toolchain.name, &format!("{}.rs", context.target.sm)].iter().collect(),
        module::device_module(dispatcher.catalogue, &decided, context)?,
    ))
}
