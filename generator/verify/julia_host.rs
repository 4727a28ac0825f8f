//! Has Julia compile each shim's kernels once, from the generated source, and then finishes them for each target.

use super::cell::{Cell, Sabotage};
use super::llvm_host;
use crate::base::error::Result;
use crate::dispatch::{Context, Dispatcher};
use crate::emit::kernels::Kernel;
use crate::hosts::julia::{self, Calls, Contents};
use crate::lower::julia::{Leftover, for_target, leftovers};
use crate::spec::Shim;
use crate::toolchain::{Script, Toolbox};
use crate::worker::Failure;
use indexmap::IndexMap;
use rayon::prelude::*;

/// Julia's warm-up costs about as much as this many shims, so fewer are not worth a process.
const SHIMS_PER_PROCESS: usize = 100;

pub struct JuliaHost<'a> {
    pub toolbox: &'a Toolbox,
    pub dispatcher: Dispatcher<'a>,
    /// All of the toolchain's, since the generated code chooses between them.
    pub contexts: &'a [&'a Context],
    pub sabotage: Option<Sabotage>,
}

/// One shim's cells, and the kernels that any of them has.
struct Row<'a> {
    cells: &'a [&'a Cell<'a>],
    kernels: Vec<Kernel<'a>>,
}

impl JuliaHost<'_> {
    /// `cells` come shim by shim.
    pub fn compile(&self, cells: &[&Cell], tick: &(dyn Fn() + Sync)) -> Result<Vec<Result<String, Failure>>> {
        let rows: Vec<Row> = cells.chunk_by(|a, b| a.shim.name == b.shim.name).map(Row::new).collect();
        let share = rows.len().div_ceil(rayon::current_num_threads()).max(SHIMS_PER_PROCESS);
        let emitted: Vec<_> = rows.par_chunks(share).map(|rows| self.run_julia(rows)).collect::<Result<_>>()?;
        let jobs = rows.iter().zip(emitted.iter().flatten());
        let jobs: Vec<_> = jobs.flat_map(|(row, ir)| row.cells.iter().map(move |cell| (row, ir, cell))).collect();
        let finish = |(row, ir, cell): (&Row, &Result<String, String>, &&Cell)| {
            let source = row.for_cell(ir.as_ref().map_err(|why| Failure::Rejected(why.clone()))?, cell);
            llvm_host::compile(self.toolbox, &cell.context.with_usable_optimiser(), &cell.shim.name, &source)
        };
        Ok(jobs.into_par_iter().map(finish).inspect(|_| tick()).collect())
    }

    fn run_julia(&self, rows: &[Row]) -> Result<Vec<Result<String, String>>> {
        let shims: Vec<&Shim> = rows.iter().map(|row| row.cells[0].shim).collect();
        let contexts: Vec<Context> = self.contexts.iter().copied().cloned().collect();
        let calls = if self.sabotage == Some(Sabotage::Direct) { Calls::Naive } else { Calls::Measured };
        let contents = Contents { contexts: &contexts, shims: &shims, reverts: &[], calls };
        let mut module = julia::module(self.dispatcher, &contents)?.text;
        if self.sabotage == Some(Sabotage::NoNomerge) {
            module = module.replace(" nomerge", "");
        }
        let sources: Vec<String> =
            rows.iter().map(|row| julia::kernels::script(row.cells[0].shim, &row.kernels)).collect();
        let scripts =
            shims.iter().zip(&sources).map(|(shim, source)| Script { name: &shim.name, source: source.as_bytes() });
        // No branch of a shim may hold an error, whichever target takes it.
        let check = |ir: String| match leftovers(&ir).into_iter().find(|(kind, _)| *kind == Leftover::DeferredError) {
            Some((_, finding)) => Err(finding.message),
            None => Ok(ir),
        };
        let compiled = self.toolbox.julia(&contexts[0].toolchain.front)?.compile(&module, &Vec::from_iter(scripts))?;
        Ok(compiled.into_iter().map(|ir| ir.and_then(check)).collect())
    }
}

impl<'a> Row<'a> {
    fn new(cells: &'a [&'a Cell<'a>]) -> Self {
        let kernels: IndexMap<String, Kernel> =
            cells.iter().flat_map(|cell| cell.kernels()).map(|kernel| (kernel.name.clone(), kernel)).collect();
        Self { cells, kernels: kernels.into_values().collect() }
    }

    /// The kernels of variants that this target refuses become internal, so the optimiser drops them.
    fn for_cell(&self, ir: &str, cell: &Cell) -> String {
        let wanted = cell.kernels();
        let unwanted = self.kernels.iter().filter(|kernel| wanted.iter().all(|other| other.name != kernel.name));
        unwanted.fold(for_target(ir, cell.context.target.sm, cell.version()), |ir, Kernel { name, .. }| {
            ir.replace(&format!("define ptx_kernel void @{name}("), &format!("define internal void @{name}("))
        })
    }
}
