//! Has Julia compile each shim's kernels once, from the generated source, and then finishes them for each target.

use super::emitted::{ForbiddenCall, for_target, forbidden_calls, without_kernels};
use super::runner::{Runner, Script};
use crate::base::error::Result;
use crate::driving::cell::compile::compile_for_each;
use crate::driving::cell::{Cell, Compiled, Sabotage, Workload};
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::Failure;
use crate::shims::dispatch::Context;
use crate::shims::emit::kernels::Kernel;
use crate::shims::hosts::julia::emit::kernels;
use crate::shims::hosts::julia::emit::module::{self, Calls, Contents};
use crate::shims::spec::Shim;
use indexmap::IndexMap;
use rayon::prelude::*;

/// Julia's warm-up costs about as much as this many shims, so fewer are not worth a process.
const SHIMS_PER_PROCESS: usize = 100;

/// One shim's cells, and the kernels that any of them has.
struct ShimCells<'a> {
    cells: &'a [&'a Cell<'a>],
    kernels: Vec<Kernel<'a>>,
}

pub fn compile(work: Workload) -> Result<Vec<Compiled>> {
    let groups: Vec<ShimCells> = work.cells.chunk_by(|a, b| a.shim.name == b.shim.name).map(ShimCells::new).collect();
    let share = groups.len().div_ceil(rayon::current_num_threads()).max(SHIMS_PER_PROCESS);
    let emitted: Vec<_> = groups.par_chunks(share).map(|groups| run_julia(work, groups)).collect::<Result<_>>()?;
    let jobs = groups.iter().zip(emitted.iter().flatten());
    let jobs =
        jobs.flat_map(|(group, ir)| group.cells.chunk_by(|a, b| a.has_source_of(b)).map(move |it| (group, ir, it)));
    let finish = |(group, ir, cells): (&ShimCells, &Result<String, String>, &[&Cell])| match ir {
        Ok(ir) => group.finish(work.toolbox, ir, cells),
        Err(why) => vec![Err(Failure::Rejected(why.clone())); cells.len()],
    };
    Ok(Vec::from_iter(jobs).into_par_iter().flat_map_iter(finish).inspect(|_| (work.tick)()).collect())
}

fn run_julia(work: Workload, groups: &[ShimCells]) -> Result<Vec<Result<String, String>>> {
    let shims: Vec<&Shim> = groups.iter().map(|group| group.cells[0].shim).collect();
    let contexts: Vec<Context> = work.contexts.iter().copied().cloned().collect();
    let calls = if work.sabotage == Some(Sabotage::Direct) { Calls::Naive } else { Calls::Measured };
    let contents = Contents { contexts: &contexts, shims: &shims, reverts: &[], calls };
    let mut module = module::write(work.dispatcher, &contents)?.text;
    if work.sabotage == Some(Sabotage::NoNomerge) {
        module = module.replace(" nomerge", "");
    }
    let sources: Vec<String> =
        groups.iter().map(|group| kernels::script(group.cells[0].shim, &group.kernels)).collect();
    let scripts =
        shims.iter().zip(&sources).map(|(shim, source)| Script { name: &shim.name, source: source.as_bytes() });
    // No branch of a shim may hold an error, whichever target takes it.
    let check =
        |ir: String| match forbidden_calls(&ir).into_iter().find(|(kind, _)| *kind == ForbiddenCall::DeferredError) {
            Some((_, finding)) => Err(finding.message),
            None => Ok(ir),
        };
    let compiled =
        Runner::of(work.toolbox, &contexts[0].toolchain.front)?.compile(&module, &Vec::from_iter(scripts), false)?;
    Ok(compiled.into_iter().map(|ir| ir.and_then(check)).collect())
}

impl<'a> ShimCells<'a> {
    fn new(cells: &'a [&'a Cell<'a>]) -> Self {
        let kernels: IndexMap<String, Kernel> =
            cells.iter().flat_map(|cell| cell.kernels()).map(|kernel| (kernel.name.clone(), kernel)).collect();
        Self { cells, kernels: kernels.into_values().collect() }
    }

    /// Compiles Julia's IR for cells that share one lowering. Its guard is a range of targets, so optimising for both
    /// ends tests the guard.
    fn finish(&self, toolbox: &Toolbox, ir: &str, cells: &[&Cell]) -> Vec<Compiled> {
        let sources =
            Vec::from_iter(cells.iter().map(|it| (it.context.with_usable_optimiser(), self.for_cell(ir, it))));
        let sources = Vec::from_iter(sources.iter().map(|(context, source)| (context, source.as_str())));
        compile_for_each(toolbox, &cells[0].shim.name, &sources)
    }

    /// Specialises the IR for the cell's target, and drops the kernels of variants that the target refuses.
    fn for_cell(&self, ir: &str, cell: &Cell) -> String {
        let wanted = cell.kernels();
        let holds = |kernels: &[Kernel], name: &str| kernels.iter().any(|kernel| kernel.name == name);
        let ir = for_target(ir, cell.context.target.sm, cell.version());
        without_kernels(&ir, |name| holds(&self.kernels, name) && !holds(&wanted, name))
    }
}
