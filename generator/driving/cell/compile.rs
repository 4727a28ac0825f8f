//! Takes a cell's LLVM IR to PTX as a user of the library would: with the default passes, and no repairs.

use super::Compiled;
use crate::driving::lower::DEFAULT_PASSES;
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::{Cpu, Failure};
use crate::languages::Sm;
use crate::shims::dispatch::Context;
use indexmap::IndexMap;
use itertools::Itertools;
use std::cell::OnceCell;

/// Optimises in the front end, and emits in the back end.
pub fn compile(toolbox: &Toolbox, context: &Context, name: &str, source: &str) -> Compiled {
    let compiler = toolbox.compiler(&context.toolchain, context.target.into()).map_err(Failure::Unavailable)?;
    compiler.compile(name, source.as_bytes(), DEFAULT_PASSES)
}

/// Compiles for several contexts of one toolchain, whose sources differ at most in the constants that name the target.
///
/// The optimiser seldom asks what the GPU has, and GPUs only gain instructions. So where it gives the same module for
/// an older and a newer target, that module serves those between them. The back end runs for every one.
pub fn compile_for_each(toolbox: &Toolbox, name: &str, sources: &[(&Context, &str)]) -> Vec<Compiled> {
    type Job<'a> = (Cpu, &'a str);
    let first = sources[0].0;
    let compiler = |cpu| toolbox.compiler(&first.toolchain, cpu).map_err(Failure::Unavailable);
    let all = sources.iter().map(|(context, source)| (context.target.sm, (context.target.into(), *source)));
    let all: Vec<(Sm, Job)> = all.collect();
    let distinct = all.iter().copied().unique_by(|(_, job)| *job).sorted_by_key(|(_, (cpu, _))| cpu.sm);
    let (targets, jobs): (Vec<Sm>, Vec<Job>) = distinct.unzip();
    let known = toolbox.lock().llvm(&first.front_id).map(|front| front.targets.clone()).unwrap_or_default();
    // A front end that is older than the back end takes a GPU that it does not know for its very oldest.
    let newest_known = jobs.iter().rposition(|(cpu, _)| known.contains(&cpu.sm)).unwrap_or_default();

    let optimise = |(cpu, source): Job| compiler(cpu)?.optimise(name, source.as_bytes(), DEFAULT_PASSES)?.bitcode();
    let modules = vec![OnceCell::new(); jobs.len()];
    let optimised = |index: usize| modules[index].get_or_init(|| optimise(jobs[index]));
    let agree = |older, newer| matches!((optimised(older), optimised(newer)), (Ok(older), Ok(newer)) if older == newer);
    let emit = |index: usize| {
        let ends = if index <= newest_known { (0, newest_known) } else { (newest_known, jobs.len() - 1) };
        let module = optimised(stand_in(&targets, index, ends, agree)).as_ref().map_err(Failure::clone);
        compiler(jobs[index].0)?.emit_bitcode(module?)
    };
    let emitted: IndexMap<Job, Compiled> = jobs.iter().enumerate().map(|(index, job)| (*job, emit(index))).collect();
    all.iter().map(|(_, job)| emitted[job].clone()).collect()
}

/// The position of the target whose optimised module serves the one at `index`. The range around it is halved until
/// both ends agree. A target that lacks features of the older end, as sm_100a does of sm_90a, is not between the two.
fn stand_in(
    targets: &[Sm],
    index: usize,
    (older, newer): (usize, usize),
    agree: impl Fn(usize, usize) -> bool,
) -> usize {
    if index == older || index == newer {
        return index;
    }
    if agree(older, newer) {
        return if targets[index].includes(targets[older]) { older } else { index };
    }
    let middle = older.midpoint(newer);
    stand_in(targets, index, if index <= middle { (older, middle) } else { (middle, newer) }, agree)
}

#[test]
fn a_target_stands_in_only_for_those_on_its_side_of_every_threshold() {
    let names = ["sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90", "sm_90a", "sm_100a", "sm_120a"];
    let targets = names.map(|name| name.parse().unwrap());
    let stand_ins = |thresholds: &[usize]| {
        let agree = |older, newer| !thresholds.iter().any(|first| older < *first && *first <= newer);
        Vec::from_iter((0..names.len()).map(|index| stand_in(&targets, index, (0, 8), agree)))
    };
    assert_eq!(stand_ins(&[]), [0, 0, 0, 0, 0, 0, 0, 0, 8]);
    assert_eq!(stand_ins(&[3]), [0, 0, 2, 3, 4, 4, 4, 4, 8]);
    assert_eq!(stand_ins(&[6]), [0, 0, 0, 0, 4, 5, 6, 7, 8]);
}
