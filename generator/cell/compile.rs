//! Takes a cell's LLVM IR to PTX as a user of the library would: with the default passes, and no repairs.

use super::Compiled;
use crate::dispatch::Context;
use crate::lower::DEFAULT_PASSES;
use crate::toolchain::Toolbox;
use crate::worker::{Cpu, Failure};
use indexmap::{IndexMap, IndexSet};

/// Optimises in the front end, and emits in the back end.
pub fn compile(toolbox: &Toolbox, context: &Context, name: &str, source: &str) -> Compiled {
    let compiler = toolbox.compiler(&context.toolchain, context.target.into()).map_err(Failure::Unavailable)?;
    compiler.compile(name, source.as_bytes(), DEFAULT_PASSES)
}

/// The same for several contexts of one toolchain.
///
/// The optimiser seldom asks what the GPU has, and GPUs only gain instructions. So where it gives the same module for
/// the oldest and the newest, that module serves those between them. The back end runs for every one.
pub fn compile_for_each(toolbox: &Toolbox, contexts: &[&Context], name: &str, source: &str) -> Vec<Compiled> {
    let compiler = |cpu| toolbox.compiler(&contexts[0].toolchain, cpu).map_err(Failure::Unavailable);
    let mut cpus: IndexSet<Cpu> = contexts.iter().map(|context| context.target.into()).collect();
    cpus.sort_by_key(|cpu| cpu.sm);
    let known = toolbox.lock().llvm(&contexts[0].front_id).map(|front| front.targets.clone()).unwrap_or_default();
    // A front end that is older than the back end takes a GPU that it does not know for its very oldest.
    let newest_known = cpus.iter().rfind(|cpu| known.contains(&cpu.sm));
    let ends: IndexSet<Cpu> = [cpus.first(), newest_known, cpus.last()].into_iter().flatten().copied().collect();

    let optimise = |cpu: Cpu| compiler(cpu)?.optimise(name, source.as_bytes(), DEFAULT_PASSES)?.bitcode();
    let at_ends: IndexMap<Cpu, _> = ends.into_iter().map(|cpu| (cpu, optimise(cpu))).collect();
    let agreed = at_ends[0].as_ref().ok().filter(|first| at_ends.values().all(|end| end.as_ref().ok() == Some(first)));
    let emit = |cpu: Cpu| match (agreed, at_ends.get(&cpu)) {
        (Some(bitcode), _) | (_, Some(Ok(bitcode))) => compiler(cpu)?.emit_bitcode(bitcode),
        (None, Some(Err(failure))) => Err(failure.clone()),
        (None, None) => compiler(cpu)?.emit_bitcode(&optimise(cpu)?),
    };
    let emitted: IndexMap<Cpu, Compiled> = cpus.iter().map(|cpu| (*cpu, emit(*cpu))).collect();
    contexts.iter().map(|context| emitted[&Cpu::from(context.target)].clone()).collect()
}
