//! Rewrites functions into equivalent forms that ask less of the back end, for when it has miscompiled them.
//!
//! No form knows of any particular fault. They run in a worker.

mod expand;
mod floats;
mod integers;
mod lanes;
mod memory;
mod opaque;
mod pinned;
mod scalars;
mod storage;
mod widen;

pub use expand::expansion;
pub use lanes::split_lanes;
pub use memory::load_in_pieces;
pub use opaque::keep_in_block;
pub use pinned::PURITY;
pub use storage::flatten_initial_value;

use crate::rewriting::llvm::{Layout, LoadedModule, Value};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use std::collections::HashSet;

/// A conservative form of a function. The forms are ordered by their cost at run time, and each is displayed as words
/// that complete "compiled with …".
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
pub enum Form {
    /// Nothing that involves other threads may be copied, merged, sunk or simplified. All else is compiled as usual.
    #[strum(to_string = "each operation among threads kept in its place")]
    Pinned,
    /// Vector and aggregate operations become scalar ones, with loads and stores split where they stand.
    #[strum(to_string = "one lane at a time")]
    Lanes,
    /// Each number passes through inline PTX, so that instruction selection cannot combine, fold or sink operations.
    #[strum(to_string = "opaque copies between operations")]
    Opaque,
    /// Combines `Lanes` and `Opaque`, and spells arithmetic out in simple 32- and 64-bit operations.
    #[strum(to_string = "only simple 32- and 64-bit operations")]
    Widened,
    /// Adds to `Widened` opaque copies of addresses, and turns the back end's optimisations off.
    #[strum(to_string = "simple operations and no optimisation")]
    Unoptimised,
}

impl Form {
    /// Every form, cheapest first.
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;
}

/// Rewrites the named functions and variables, and all that they refer to. Every form but [`Form::Pinned`] also restates initial values and
/// `byval` types as plain data, which costs nothing. A name that the module lacks is an error, and no
/// names at all stand for every function.
pub fn rewrite(module: &LoadedModule, names: &[String], form: Form) -> Result<(), String> {
    let layout = Layout::new(&module.machine.data_layout);
    let reached = reached_from(module, names)?;
    let functions = Vec::from_iter(reached.iter().copied().filter(|it| it.is_function() && !it.is_declaration()));
    let verify = || module.verify().map_err(|why| format!("rewriting with {form} gave invalid IR: {why}"));
    if form == Form::Pinned {
        return pinned::pin(module, &layout, &functions).and_then(|()| verify());
    }
    for function in functions {
        storage::flatten_byval_types(module, &layout, function)?;
        rewrite_part(module, &layout, function, &HashSet::new(), form)?;
        if form == Form::Unoptimised {
            for incompatible in ["alwaysinline", "optsize", "minsize", "optdebug"] {
                function.remove_attribute(incompatible);
            }
            function.add_attributes(&module.attributes("optnone noinline")?);
        }
    }
    // Replacing a variable destroys the constants that refer to it, so none may be looked at afterwards.
    let variables = Vec::from_iter(reached.into_iter().filter(|value| value.is_global_variable()));
    for variable in variables {
        flatten_initial_value(module, &layout, variable);
    }
    verify()
}

/// Rewrites all of a function's instructions except those in `kept`.
pub fn rewrite_part<'c>(
    module: &LoadedModule<'c>,
    layout: &Layout,
    function: Value<'c>,
    kept: &HashSet<Value<'c>>,
    form: Form,
) -> Result<(), String> {
    // Each step also rewrites what the earlier ones added.
    let chosen = || Vec::from_iter(function.reachable_instructions().into_iter().filter(|it| !kept.contains(it)));
    if form != Form::Opaque {
        split_lanes(module, layout, &chosen());
    }
    if form >= Form::Widened {
        for instruction in chosen() {
            expansion(module, instruction).into_iter().for_each(|value| instruction.replace_with(value));
        }
        widen::widen(&chosen());
    }
    if form >= Form::Opaque { opaque::add_copies(module, layout, &chosen(), form == Form::Unoptimised) } else { Ok(()) }
}

fn reached_from<'c>(module: &LoadedModule<'c>, names: &[String]) -> Result<IndexSet<Value<'c>>, String> {
    let find = |name: &String| {
        module.function(name).or_else(|| module.variable(name)).ok_or_else(|| format!("the module has no `{name}`"))
    };
    let (mut reached, mut next) = (names.iter().map(find).collect::<Result<IndexSet<_>, _>>()?, 0);
    if names.is_empty() {
        reached.extend(module.definitions());
    }
    while let Some(value) = reached.get_index(next) {
        reached.extend(value.references());
        next += 1;
    }
    Ok(reached)
}
