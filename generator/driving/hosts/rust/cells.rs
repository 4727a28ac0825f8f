//! Has rustc compile the generated Rust, with one start for all the cells of a context.

use super::rustc::Rustc;
use crate::driving::cell::batch::{self, compile_in_batches};
use crate::driving::cell::{Cell, Compiled, Sabotage, Workload};
use crate::driving::worker::Failure;
use crate::shims::hosts::rust::probes::kernel;
use crate::shims::hosts::rust::{flags, module};

pub fn compile(work: Workload) -> Vec<Compiled> {
    // Each target has a module of its own, so no two cells share a source.
    let groups = Vec::from_iter(work.cells.chunks(1));
    compile_in_batches(&groups, usize::MAX, work.tick, |cells, _| vec![compile_crate(work, cells)])
}

fn compile_crate(work: Workload, cells: &[&Cell]) -> Compiled {
    let context = cells[0].context;
    let mut shims = module::device_module(work.dispatcher.catalogue, &batch::decided(cells), context)
        .map_err(|refusal| Failure::Rejected(refusal.to_string()))?;
    let mut flags = flags::target_flags(context);
    if work.sabotage == Some(Sabotage::NoNomerge) {
        shims = itertools::join(shims.lines().filter(|line| !line.contains("convergence::")), "\n");
    } else {
        flags.extend(flags::convergence_flags(&context.host_version));
    }
    let kernels: Vec<_> = cells.iter().flat_map(|cell| cell.kernels()).collect();
    let source = kernel::kernels(&shims, &kernels);
    let compiled = Rustc::of(work.toolbox, &context.toolchain.front).and_then(|it| it.compile_to_ptx(&source, &flags));
    compiled.map_err(Failure::Unavailable)?.map_err(Failure::Rejected)
}
