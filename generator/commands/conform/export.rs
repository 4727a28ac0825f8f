//! Exports what `lower` made of each program as a bundle for `ptxshim run`, since some faults show only after ptxas.

use super::cells::Cell;
use super::judge::Judge;
use super::program::Program;
use super::split::Code;
use crate::commands::run::{Bundle, CompiledModule, Kernel};
use crate::driving::measure::Grid;
use crate::languages::ptx;
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;

const INPUTS_PER_PROGRAM: usize = 24;
const KERNELS_IN_MODULE: usize = 64;

/// Builds a bundle with one kernel for each distinct PTX of a program on each target. A program is left out if no input
/// gives it a certain result.
pub fn bundle(judge: &Judge, grid: &Grid, programs: &[Program], cells: &[Cell], seed: u64) -> Bundle {
    let compile = judge.meaning_of_calls(&grid.contexts[0]);
    let test = |program: &Program| {
        let test = program.test(seed, INPUTS_PER_PROGRAM, &compile);
        (!test.launches.is_empty()).then(|| (test.name.clone(), test))
    };
    let tests = IndexMap::<_, _>::from_iter(programs.par_iter().filter_map(test).collect::<Vec<_>>());

    let mut distinct = IndexMap::<_, (&Code, Vec<&Cell>)>::new();
    for cell in cells {
        if let Some((program, code)) = tests.get_index_of(cell.program.name()).zip(cell.code.as_ref()) {
            let key = (program, cell.context.target.sm, code.normal_form());
            distinct.entry(key).or_insert((code, Vec::new())).1.push(cell);
        }
    }
    let mut by_header = IndexMap::<_, Vec<(Kernel, String)>>::new();
    for (number, ((program, sm, _), (code, cells))) in distinct.into_iter().enumerate() {
        let suffix = format!("_{number}");
        let kernel = Kernel {
            symbol: cells[0].program.symbol() + &suffix,
            program,
            context: cells[0].context.to_string(),
            contexts: grid.describe(cells.iter().map(|cell| (&*cell.context.toolchain.name, sm))),
            is_emulated: false,
            lowerings: Vec::new(),
        };
        by_header.entry((sm, code.version)).or_default().push((kernel, ptx::with_suffixed_names(&code.body, &suffix)));
    }
    let modules = by_header.iter().flat_map(|(&(sm, version), kernels)| {
        kernels.chunks(KERNELS_IN_MODULE).map(move |kernels| CompiledModule {
            sm,
            version,
            ptx: format!("{}\n{}", ptx::header(version, sm), kernels.iter().map(|(_, body)| body).format("\n")),
            kernels: kernels.iter().map(|(kernel, _)| kernel.clone()).collect(),
        })
    });
    let (exclusions, shims, failures) = Default::default();
    Bundle { seed, exclusions, shims, programs: tests.into_values().collect(), modules: modules.collect(), failures }
}
