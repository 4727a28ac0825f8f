//! The functions that validation must either run or list as inconclusive.

use super::FunctionCoverage;
use super::names::{is_exported, is_optional};
use super::run::Pair;
use crate::languages::ir::{self, Function, Linkage, Metadata, Value};
use itertools::Itertools;
use rustc_hash::FxHashSet;

fn annotated_kernels(module: &ir::Module) -> FxHashSet<&str> {
    let is_kernel = |pair: &[Metadata]| matches!(pair, [Metadata::String(key), Metadata::Value(value)] if &**key == "kernel" && value.unsigned() == Some(1));
    let kernels = module.metadata.rows("nvvm.annotations").filter_map(|row| {
        let [Metadata::Value(subject), pairs @ ..] = row else { return None };
        let Value::Global(name) = &subject.value else { return None };
        pairs.chunks(2).any(is_kernel).then_some(&**name)
    });
    kernels.collect()
}

/// The indices of the kernels and the exported functions. Only the kernels of machine code can be run on their own.
pub fn all(pair: Pair) -> Vec<usize> {
    let (module, names) = (pair.reference.module, pair.variables.names);
    let annotated = annotated_kernels(module);
    let is_entry = |function: &Function| {
        let is_kernel = function.convention.as_deref() == Some("ptx_kernel") || annotated.contains(&*function.name);
        let is_public = is_exported(function.linkage) || names.aliased.contains(&function.name);
        // A repair may hide a function that only the module's own kernels can call correctly.
        let signature = names.in_ptx(&function.name).and_then(|name| pair.compiled.signature(name));
        let is_callable = signature.map_or(!is_optional(function.linkage), |it| is_public && it.is_exported);
        let is_callable = is_callable && (pair.assembled.is_none() || signature.is_some_and(|it| it.is_kernel));
        function.body.is_some() && function.linkage != Linkage::AvailableExternally && (is_kernel || is_callable)
    };
    module.functions.values().positions(is_entry).collect()
}

/// Lists as inconclusive the PTX's kernels that match no entry, and whatever keeps a module with no entry from being
/// compared.
pub fn unmatched(pair: Pair, entries: &[usize]) -> Vec<FunctionCoverage> {
    let (module, names) = (pair.reference.module, pair.variables.names);
    let matched = FxHashSet::from_iter(entries.iter().filter_map(|index| names.in_ptx(&module.functions[*index].name)));
    let unreadable = (module.unreadable.iter())
        .map(|(name, error)| FunctionCoverage::inconclusive(name, format!("the evaluator cannot read it: {error}")));
    let others =
        pair.compiled.kernels().filter(|name| !matched.contains(name) && !module.unreadable.contains_key(*name));
    let others =
        others.map(|name| FunctionCoverage::inconclusive(name, "the IR has no kernel of that name".to_owned()));
    let variables = if entries.is_empty() { pair.compiled.variables() } else { &[] };
    let variables =
        variables.iter().filter_map(|it| Some(FunctionCoverage::inconclusive(&it.name, it.problem.clone()?)));
    unreadable.chain(others).chain(variables).collect()
}
