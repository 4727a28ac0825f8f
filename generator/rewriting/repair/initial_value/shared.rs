//! Shared variables with an initial value. PTX has none there, so each kernel that reaches one stores it first.

use super::holds;
use crate::base::finding::Outcome;
use crate::languages::Space;
use crate::rewriting::llvm::{Builder, LoadedModule, Opcode, Value};
use crate::rewriting::repair::support::job::Job;
use crate::shims::emit::render;
use indexmap::IndexSet;
use serde_json::json;
use std::collections::HashMap;

const BARRIER: &str = "call void asm sideeffect \"bar.sync 0;\", \"~{memory}\"() convergent\nret void";

/// The most bytes that one thread stores at a time.
const WIDEST_WORD: u64 = 8;

fn initial_value(variable: Value) -> Option<Value> {
    let is_shared = variable.ty().address_space() == Some(Space::Shared.number());
    variable.initialiser().filter(|initial| is_shared && holds(*initial, &is_defined))
}

fn is_defined(constant: Value) -> bool {
    let is_leaf = constant.is_function() || constant.is_global_variable() || constant.references().is_empty();
    is_leaf && !constant.is_undefined() && constant.ty().length() != Some(0)
}

/// The functions that name a variable, and all that may call one of those.
fn functions_reaching<'c>(module: &LoadedModule<'c>, variable: Value<'c>) -> Vec<Value<'c>> {
    let (mut reaching, mut next, mut follows_pointers) = (IndexSet::from([variable]), 0, false);
    let kernels = module.kernels();
    while let Some(&value) = reaching.get_index(next) {
        reaching.extend(value.users().into_iter().map(|user| user.function().unwrap_or(user)));
        if !follows_pointers && value.is_function() && !kernels.contains(&value) && value.is_address_taken() {
            follows_pointers = true;
            reaching.extend(
                module.instructions().into_iter().filter(|it| it.is_indirect_call()).filter_map(Value::function),
            );
        }
        next += 1;
    }
    reaching.into_iter().filter(|value| value.is_function()).collect()
}

/// The device functions that reach a variable, and that another module could call.
fn open_functions<'c>(module: &LoadedModule<'c>, variable: Value<'c>) -> Vec<Value<'c>> {
    let kernels = module.kernels();
    let is_open = |function: &Value| function.is_exported() || function.is_address_taken();
    functions_reaching(module, variable).into_iter().filter(|it| !kernels.contains(it) && is_open(it)).collect()
}

/// Finds a device function through which a kernel of another module could read a shared variable's initial value.
pub fn foreign_entry<'c>(job: &Job<'_, 'c>, variable: Value<'c>) -> Option<Value<'c>> {
    initial_value(variable)?;
    let is_whole_program = !job.request.relocatable && !job.module.kernels().is_empty();
    if is_whole_program { None } else { open_functions(job.module, variable).first().copied() }
}

/// Stores the initial values at the start of each kernel. The threads of a block share out the stores, and then wait at
/// one barrier.
pub fn store_at_start(job: &mut Job) -> Result<(), String> {
    let mut barriers = HashMap::new();
    for variable in job.module.variables() {
        let Some(initial) = initial_value(variable) else { continue };
        if foreign_entry(job, variable).is_some() {
            continue;
        }
        let (name, ty, alignment) = (variable.name(), initial.ty(), job.layout.variable_alignment(variable));
        for function in open_functions(job.module, variable).into_iter().filter(|function| function.is_exported()) {
            function.internalise();
            let function = function.name();
            job.report
                .notes
                .push(format!("`{function}` is not exported, since only this module's kernels set `{name}`"));
        }
        let mut arguments = vec![variable];
        if !initial.is_zero() {
            let source = job.module.declare_variable(&format!("{name}_initial"), ty, Space::Global.number());
            source.set_initialiser(initial);
            source.set_alignment(alignment);
            source.internalise();
            arguments.push(source);
        }
        variable.set_initialiser(ty.undefined());
        variable.set_alignment(alignment);
        variable.make_writable();

        let size = job.layout.size(ty);
        let word = 1 << (size | u64::from(alignment) | WIDEST_WORD).trailing_zeros();
        let data = json!({ "word": format!("i{}", 8 * word), "bytes": word, "count": size / word, "is_zero": initial.is_zero() });
        let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
        let (kernels, body) = (job.module.kernels(), render("llvm/repairs/shared-initial-value", &data));
        for kernel in functions_reaching(job.module, variable).into_iter().filter(|function| kernels.contains(function))
        {
            let (fill, wait) = (job.helper("void", &types, &body)?, job.helper("void", &[""; 0], BARRIER)?);
            let barrier = *barriers.entry(kernel).or_insert_with(|| after_allocas(kernel).call(wait, &[]));
            Builder::before(barrier).call(fill, &arguments);
            job.found(
                Outcome::Repaired,
                kernel,
                format!("`{name}` has an initial value, which shared memory cannot have"),
            );
        }
    }
    Ok(())
}

/// Returns a builder after a kernel's `alloca`s. A loop before them would take them out of the entry block, and so make
/// them dynamic.
fn after_allocas(kernel: Value) -> Builder {
    let first = kernel.instructions().into_iter().find(|it| it.opcode() != Some(Opcode::ALLOCA));
    Builder::before(first.expect("a block ends in a terminator"))
}
