//! Takes a cell's LLVM IR to PTX as a user of the library would: with the default passes, and no repairs.

use super::Compiled;
use crate::driving::lower::DEFAULT_PASSES;
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::{Cpu, Failure};
use crate::shims::dispatch::Context;
use indexmap::{IndexMap, IndexSet};

/// Optimises in the front end, and emits in the back end.
pub fn compile(toolbox: &Toolbox, context: &Context, name: &str, source: &str) -> Compiled {
    let compiler = toolbox.compiler(&context.toolchain, context.target.into()).map_err(Failure::Unavailable)?;
    compiler.compile(name, source.as_bytes(), DEFAULT_PASSES)
}

/// Compiles for several contexts of one toolchain, whose sources differ at most in the constants that name the target.
///
/// The optimiser seldom asks what the GPU has, and GPUs only gain instructions. So where it gives the same module for
/// the oldest and the newest, that module serves those between them. A target that lacks features of the oldest, as
/// sm_100a does of sm_90a, is not between them. The back end runs for every one.
pub fn compile_for_each(toolbox: &Toolbox, name: &str, sources: &[(&Context, &str)]) -> Vec<Compiled> {
    type Job<'a> = (Cpu, &'a str);
    let first = sources[0].0;
    let compiler = |cpu| toolbox.compiler(&first.toolchain, cpu).map_err(Failure::Unavailable);
    let all: Vec<Job> = sources.iter().map(|(context, source)| (context.target.into(), *source)).collect();
    let mut jobs: IndexSet<Job> = all.iter().copied().collect();
    jobs.sort_by_key(|(cpu, _)| cpu.sm);
    let known = toolbox.lock().llvm(&first.front_id).map(|front| front.targets.clone()).unwrap_or_default();
    // A front end that is older than the back end takes a GPU that it does not know for its very oldest.
    let newest_known = jobs.iter().rfind(|(cpu, _)| known.contains(&cpu.sm));
    let siblings = sources.iter().zip(&all).filter(|((context, _), _)| !context.target.sm.includes(first.target.sm));
    let ends = [jobs.first(), newest_known, jobs.last()].into_iter().flatten().chain(siblings.map(|(_, job)| job));
    let ends: IndexSet<Job> = ends.copied().collect();

    let optimise = |(cpu, source): Job| compiler(cpu)?.optimise(name, source.as_bytes(), DEFAULT_PASSES)?.bitcode();
    let at_ends: IndexMap<Job, _> = ends.into_iter().map(|job| (job, optimise(job))).collect();
    let agreed = at_ends[0].as_ref().ok().filter(|first| at_ends.values().all(|end| end.as_ref().ok() == Some(first)));
    let emit = |job @ (cpu, _): Job| match (agreed, at_ends.get(&job)) {
        (Some(bitcode), _) | (_, Some(Ok(bitcode))) => compiler(cpu)?.emit_bitcode(bitcode),
        (None, Some(Err(failure))) => Err(failure.clone()),
        (None, None) => compiler(cpu)?.emit_bitcode(&optimise(job)?),
    };
    let emitted: IndexMap<Job, Compiled> = jobs.iter().map(|job| (*job, emit(*job))).collect();
    all.iter().map(|job| emitted[job].clone()).collect()
}
