//! Writes the shims as the Julia module `PTXShims`.

use super::julias::{self, Julia};
use super::{method, overrides, syntax, targets};
use crate::base::error::Result;
use crate::base::text;
use crate::shims::dispatch::{Context, Dispatcher, Reach};
use crate::shims::emit::{GENERATED_MARK, GeneratedFile, render};
use crate::shims::spec::{Guard, Revert, Shim, Variant};
use rayon::prelude::*;
use serde_json::json;
use std::collections::HashSet;

pub const FOLDER: &str = "julia";

/// How intrinsics are called.
#[derive(Clone, Copy, PartialEq)]
pub enum Calls {
    Measured,
    /// Intrinsics are called by `ccall` wherever the types allow, to show what goes wrong.
    Naive,
}

/// The shims, contexts and reverts to write a module for.
pub struct Contents<'a> {
    /// The contexts, grouped by toolchain.
    pub contexts: &'a [Context],
    /// The shims, in the catalogue's order.
    pub shims: &'a [&'a Shim],
    /// The reverts that are switched on, whichever contexts they apply to.
    pub reverts: &'a [&'a Revert],
    pub calls: Calls,
}

pub fn write(dispatcher: Dispatcher, contents: &Contents) -> Result<GeneratedFile> {
    let Contents { contexts, shims, reverts, calls } = *contents;
    let overriding = || reverts.iter().filter(|revert| !overrides::methods(revert).is_empty());
    let of_shims = dispatcher
        .catalogue
        .variants()
        .flat_map(|(shim, variant)| variant.lowerings.iter().map(|lowering| &lowering.when).chain([&shim.requires]));
    let guards: HashSet<&Guard> = of_shims.chain(overriding().map(|revert| &revert.when)).collect();
    let reach = Reach::new(dispatcher, contexts);
    let julias = julias::all(contexts, &reach, &guards);
    let listed = julias.iter().map(|julia| {
        let (version, llvm) = (&julia.contexts[0].host_version, &julia.contexts[0].llvm);
        json!({
            "name": syntax::string(&julia.name),
            "julia": format!("{}.{}", version.major, version.minor),
            "llvm": llvm.major,
            "is_measured": julia.contexts[0].is_measured,
        })
    });
    let mut families = Vec::new();
    for family in shims.chunk_by(|a, b| a.family == b.family) {
        let written = family.par_iter().map(|shim| function(dispatcher, shim, &reach, &julias, calls));
        families.push(json!({ "name": family[0].family, "shims": written.collect::<Result<Vec<_>>>()? }));
    }
    let data = json!({
        "mark": GENERATED_MARK,
        "support": render("julia/support", &targets::for_support(reach.targets().next())),
        "layout": render("julia/layout", &()),
        "julias": listed.collect::<Vec<_>>(),
        "families": families,
        "overrides": overriding().map(|revert| overrides::write(revert, &julias)).collect::<Result<Vec<_>>>()?,
    });
    Ok(GeneratedFile::new([FOLDER, "PTXShims.jl"].iter().collect(), render("julia/PTXShims", &data)))
}

fn function(
    dispatcher: Dispatcher,
    shim: &Shim,
    reach: &Reach,
    julias: &[Julia],
    calls: Calls,
) -> Result<serde_json::Value> {
    let name = syntax::name(&shim.name);
    let params =
        |variant: &Variant| format!("({})", itertools::join(variant.declared_params().map(syntax::parameter), ", "));
    let mut methods = Vec::new();
    for variant in &shim.variants {
        methods.push(json!({
            "params": params(variant),
            "returns": syntax::result_type(variant),
            "body": syntax::indent(&method::body(dispatcher, shim, variant, reach, julias, calls)?),
        }));
    }
    let mut doc = shim.doc.trim().to_owned();
    for (param, rule) in shim.variants[0].immediates() {
        let values = text::either(rule.values().map(|value| format!("`Val({})`", syntax::immediate(param, value))));
        doc += &format!("\n\n`{}` is {values}.", syntax::name(&param.name));
    }
    if !shim.requires.is_empty() {
        doc += &format!("\n\nNeeds {}.", shim.requires);
    }
    let takes = format!("{name} takes {}", text::either(shim.variants.iter().map(params)));
    let otherwise = (!shim.variants[0].params.is_empty()).then(|| syntax::string(&takes));
    Ok(json!({ "name": name, "doc": syntax::escape(&doc), "methods": methods, "otherwise": otherwise }))
}
