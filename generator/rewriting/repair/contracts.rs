//! Intrinsics whose attributes or folds let the optimiser assume more than their instructions promise.

use super::fast_math::FLUSH_SPELLINGS;
use super::registry::Repair;
use super::support::denormals::Flushing;
use super::support::job::{Job, Stage, parameter_names};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::execution::machine;
use crate::rewriting::llvm::{Builder, LoadedModule, Value};
use crate::shims::spec::Effects;
use itertools::Itertools;

pub const REPAIR: Repair = Repair {
    code: "intrinsic-contract",
    summary: "The optimiser assumes more of an intrinsic than its instruction promises",
    stages: &[Stage::Early, Stage::Late],
    run,
};

/// The name of a placeholder function that seems to read memory. Its calls are erased after the optimiser.
const OBSERVER: &str = "ptxshim.observe";
const ESCAPE: &str = "// The pointer escapes.";

fn run(job: &mut Job) -> Result<(), String> {
    if job.request.stage == Stage::Late {
        for observer in job.module.functions().into_iter().filter(|it| it.name().starts_with(OBSERVER)) {
            observer.calls().into_iter().for_each(Value::erase);
            observer.delete_if_unused();
        }
        return Ok(());
    }
    let intrinsics = Vec::from_iter(job.module.functions().into_iter().filter(|function| function.is_intrinsic()));
    let (own, common): (Vec<_>, Vec<_>) = intrinsics.into_iter().partition(|it| it.name().starts_with("llvm.nvvm."));
    own.iter().try_for_each(|intrinsic| let_pointers_escape(job, *intrinsic))?;
    for trap in common.into_iter().filter(|it| it.has_attribute("noreturn")) {
        let Effects { memory, reads, .. } = Effects::from_attributes(&trap.attribute_keywords().join(" "));
        trap.calls().into_iter().try_for_each(|call| keep_stores_before(job, call, memory || reads))?;
    }
    inline_traps(job).into_iter().try_for_each(|call| keep_stores_before(job, call, true))?;
    keep_float_results(job, &own)
}

fn is_inline_ptx(call: Value, code: &str) -> bool {
    call.callee().and_then(Value::inline_assembly).is_some_and(|asm| asm.code == code.as_bytes())
}

/// Makes an intrinsic's `nocapture` pointers escape where they outlive the call: `mapa` returns an alias of its
/// pointer, and an asynchronous operation goes on using its own.
fn let_pointers_escape<'c>(job: &mut Job<'_, 'c>, intrinsic: Value<'c>) -> Result<(), String> {
    let name = intrinsic.name();
    let uncaptured = [intrinsic.params_with("nocapture"), intrinsic.params_with("captures")].concat();
    for call in intrinsic.calls() {
        let outlives = call.ty().address_space().is_some() || name.contains(".async.");
        let is_done = call.previous().is_some_and(|previous| is_inline_ptx(previous, ESCAPE));
        if !outlives || is_done {
            continue;
        }
        for pointer in uncaptured.iter().map(|index| call.arguments()[*index]) {
            job.found(Outcome::Precaution, call, format!("LLVM takes `{name}` to forget its pointer when it returns"));
            let (ty, attributes) = (pointer.ty(), "inaccessiblememonly nounwind willreturn");
            let body = format!(
                "%bits = ptrtoint {ty} %a to i64\ncall void asm sideeffect \"{ESCAPE}\", \"l\"(i64 %bits) {attributes}\nret void"
            );
            Builder::before(call).call(job.helper("void", &[ty], &body)?, &[pointer]);
        }
    }
    Ok(())
}

/// Returns a function's `noalias` parameters. The optimiser assumes that a call reads through one only if it is passed
/// that pointer.
fn noalias_parameters(function: Value) -> Vec<Value> {
    function.params_with("noalias").into_iter().map(|index| function.parameters()[index]).collect()
}

/// Returns the calls of inline PTX that end the thread, in functions that have `noalias` parameters.
fn inline_traps<'c>(job: &Job<'_, 'c>) -> Vec<Value<'c>> {
    let ends = |call: &Value| is_inline_ptx(*call, "trap;") || is_inline_ptx(*call, "exit;");
    let callers = job.module.definitions().into_iter().filter(|function| !noalias_parameters(*function).is_empty());
    callers.flat_map(Value::instructions).filter(ends).collect()
}

/// Keeps the optimiser from dropping the stores before a trap. The host can read them, which is how a kernel reports
/// its error.
fn keep_stores_before<'c>(job: &mut Job<'_, 'c>, trap: Value<'c>, reads_memory: bool) -> Result<(), String> {
    let hidden = trap.function().map(noalias_parameters).unwrap_or_default();
    let is_done = trap.previous().and_then(Value::callee).is_some_and(|callee| callee.name().starts_with(OBSERVER));
    if is_done || (hidden.is_empty() && reads_memory) {
        return Ok(());
    }
    job.found(Outcome::Precaution, trap, "the optimiser may drop a store that only the trap would leave in place");
    observe(job, trap, None)?;
    hidden.into_iter().try_for_each(|pointer| observe(job, trap, Some(pointer)))
}

/// Inserts a call that seems to read memory. LLVM 15 and 16 overlook a pointer that is passed without `nocapture`, so
/// there is a function for each address space.
fn observe<'c>(job: &mut Job<'_, 'c>, before: Value<'c>, pointer: Option<Value<'c>>) -> Result<(), String> {
    let space = pointer.and_then(|pointer| pointer.ty().address_space());
    let name = space.map_or(OBSERVER.to_owned(), |space| format!("{OBSERVER}.p{space}"));
    if job.module.function(&name).is_none() {
        let [parameter, argument] = ["nocapture", "undef"]
            .map(|word| pointer.map_or(String::new(), |pointer| format!("{} {word}", pointer.ty())));
        // The linker copies a declaration only with a use of it.
        job.module.helper("ptxshim.holder", || {
            format!(
                "declare void @{name}({parameter}) readonly nounwind\n\
                 define void @ptxshim.holder() {{\n  call void @{name}({argument})\n  ret void\n}}"
            )
        })?;
    }
    Builder::before(before).call(job.module.function(&name).ok_or("its marker was not linked")?, pointer.as_slice());
    job.module.function("ptxshim.holder").into_iter().for_each(Value::delete_if_unused);
    Ok(())
}

/// Hides from the optimiser the intrinsics that it would turn into plain arithmetic, where that changes their results.
fn keep_float_results<'c>(job: &mut Job<'_, 'c>, intrinsics: &[Value<'c>]) -> Result<(), String> {
    let is_flushing = job.module.definitions().into_iter().any(|function| Flushing::of(function).float);
    for &intrinsic in intrinsics {
        let (name, calls) = (intrinsic.name(), intrinsic.calls());
        let Some(&call) = calls.first() else { continue };
        let (ty, arguments) = (call.ty(), call.arguments());
        let is_float = ty.scalar().is_float();
        if !is_float || arguments.is_empty() || arguments.iter().any(|argument| argument.ty() != ty) {
            continue;
        }
        let is_zero = |value: &Value| value.is_literal() && value.constant_text().contains("0.000000e+00");
        let has_zero = arguments.len() == 2 && calls.iter().any(|call| call.arguments().iter().any(is_zero));
        let fault = if is_flushing && !name.contains(".ftz") && gains_flush(job.module, &name, call)? {
            "may become arithmetic that flushes subnormals"
        } else if has_zero && ty.element().is_none() && misfolds_zeros(job.module, &name, call)? {
            "may be folded to the wrong one of two zeros"
        } else {
            continue;
        };
        job.found(Outcome::Precaution, call, format!("`{name}` {fault}"));
        job.report.hidden.push(name);
    }
    Ok(())
}

fn optimised(module: &LoadedModule, probe: String) -> Result<Option<String>, String> {
    let compile = |probe: LoadedModule| probe.run_passes("default<O2>").and_then(|()| probe.emit_ptx()).ok();
    Ok(probe::ask(module, "optimised ptx", &[probe], compile)?.pop().flatten())
}

/// Whether an intrinsic flushes subnormals once it is optimised in a function that does not, and inlined into one that
/// does.
fn gains_flush(module: &LoadedModule, name: &str, call: Value) -> Result<bool, String> {
    let ty = call.ty();
    let params = parameter_names().take(call.arguments().len()).map(|name| format!("{ty} {name}")).join(", ");
    for flushing in FLUSH_SPELLINGS {
        let probe = format!(
            "declare {ty} @{name}({params})
             define internal {ty} @inner({params}) alwaysinline {{
               %result = call {ty} @{name}({params})
               ret {ty} %result
             }}
             define {ty} @probe({params}) {flushing} {{
               %result = call {ty} @inner({params})
               ret {ty} %result
             }}"
        );
        if optimised(module, probe)?.is_some_and(|ptx| ptx.contains(".ftz")) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether an intrinsic gives another result for two constant zeros than for the same two at run time.
fn misfolds_zeros(module: &LoadedModule, name: &str, call: Value) -> Result<bool, String> {
    let ty = call.ty();
    let operands = [("0.0", "-0.0"), ("-0.0", "0.0"), ("%zero", "%negative"), ("%negative", "%zero")];
    let calls = operands.iter().enumerate().map(|(slot, (a, b))| {
        format!(
            "%r{slot} = call {ty} @{name}({ty} {a}, {ty} {b})
             %at{slot} = getelementptr i64, ptr %out, i64 {slot}
             store {ty} %r{slot}, ptr %at{slot}"
        )
    });
    let probe = format!(
        "declare {ty} @{name}({ty}, {ty})
         define ptx_kernel void @probe(ptr %out) {{
           %zero = load volatile {ty}, ptr %out
           %negative = fneg {ty} %zero
           {}
           ret void
         }}",
        calls.format("\n")
    );
    let words =
        optimised(module, probe)?.and_then(|ptx| machine::PtxProgram::load(&ptx, |_| None).outputs("probe", &[], 4));
    Ok(words.is_some_and(|words| (0..2).any(|slot| words[slot + 2].is_exact() && words[slot] != words[slot + 2])))
}
