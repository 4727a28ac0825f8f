//! Writes `ptxshim.cuh`.

use super::function::{Enumerations, Function};
use super::tiers::Builds;
use crate::base::error::Result;
use crate::languages::DYNAMIC_SHARED;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::{GENERATED_MARK, render};
use crate::shims::hosts::cuda::{operand_lists, signature};
use crate::shims::spec::{Catalogue, Shim, Variant};
use indexmap::IndexMap;
use itertools::Itertools;
use rayon::prelude::*;
use serde_json::json;

pub const NAME: &str = "ptxshim.cuh";
const OPERANDS_IN_LINE: usize = 8;

type Ordered<'a> = IndexMap<&'a str, (&'a Shim, &'a Variant)>;

/// Adds the variant after all that it may call.
fn add<'a>(catalogue: &'a Catalogue, (shim, variant): (&'a Shim, &'a Variant), ordered: &mut Ordered<'a>) {
    if !ordered.contains_key(&*variant.symbol) {
        let callees = variant.lowerings.iter().flat_map(|lowering| &lowering.callees);
        callees.filter_map(|symbol| catalogue.resolve(symbol)).for_each(|callee| add(catalogue, callee, ordered));
        ordered.insert(&variant.symbol, (shim, variant));
    }
}

/// Defines `PTXSHIM_EACH_N` for each length of the arrays that these variants take or return.
fn operand_macros<'a>(variants: impl Iterator<Item = &'a Variant>) -> Vec<String> {
    let lengths = variants.flat_map(|variant| {
        let taken = variant.declared_params().map(|group| group.len());
        taken.chain(variant.returns_array.then_some(variant.results.len()))
    });
    let define = |length| {
        let list = operand_lists::operands("c", "a", length).collect_vec();
        let lines = list.chunks(OPERANDS_IN_LINE).map(|line| line.join(", ")).join(", \\\n    ");
        format!("#define PTXSHIM_EACH_{length}(c, a) {lines}")
    };
    lengths.filter(|length| *length >= operand_lists::LEAST_LENGTH).unique().sorted().map(define).collect()
}

/// Writes the header with these shims and those that they call. `contexts` must not be empty.
pub fn write<'a>(
    dispatcher: Dispatcher<'a>,
    shims: impl Iterator<Item = &'a Shim>,
    contexts: &[&Context],
) -> Result<String> {
    let mut ordered = Ordered::new();
    for shim in shims {
        shim.variants.iter().for_each(|variant| add(dispatcher.catalogue, (shim, variant), &mut ordered));
    }
    let variants = ordered.into_values().collect_vec();
    let mut enumerations = Enumerations::new();
    for (param, rule) in
        variants.iter().flat_map(|(_, it)| it.immediates()).filter(|(_, rule)| !rule.choices.is_empty())
    {
        enumerations
            .entry(signature::enumeration(param))
            .or_default()
            .extend(rule.choices.iter().map(|it| signature::enumerator(it)));
    }
    let builds = Builds::new(dispatcher, contexts);
    let functions =
        variants.par_iter().map(|(shim, it)| Function::new(shim, it).write(dispatcher, &builds, &enumerations));
    let results = variants.iter().map(|(_, variant)| *variant).filter(|it| signature::has_result_struct(it));
    let structs = results.unique_by(|variant| signature::result_type(variant)).map(|variant| {
        let fields = variant
            .results
            .iter()
            .enumerate()
            .map(|(index, ty)| format!("{} {};", signature::type_name(ty), signature::field(index)));
        let lines = fields.collect_vec().chunks(8).map(|line| line.join(" ")).join("\n");
        format!("struct {} {};", signature::result_type(variant), crate::shims::emit::braced(&lines))
    });
    let enumeration = |(name, choices): (&String, &indexmap::IndexSet<String>)| {
        format!("enum class {name} {{ {} }};", choices.iter().join(", "))
    };
    let functions: Vec<String> = functions.collect::<Result<_>>()?;
    let data = json!({
        "mark": GENERATED_MARK,
        "targets": builds.targets(),
        "types": enumerations.iter().map(enumeration).chain(structs).collect_vec(),
        "dynamic_shared": functions.iter().any(|text| text.contains(DYNAMIC_SHARED)).then_some(DYNAMIC_SHARED),
        "operand_lists": operand_macros(variants.iter().map(|(_, variant)| *variant)),
        "functions": functions,
    });
    Ok(render("cuda/header", &data))
}
