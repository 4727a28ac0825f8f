//! Writes a context's reverts as passes and flags, for people who run `opt` and `llc` themselves.

use crate::languages::ir::{ItemKind, Kind, function_names, items, splice};
use crate::shims::dispatch::{Context, Recipe, opaque_name};
use crate::shims::emit::{GENERATED_MARK, GeneratedFile, render, shell_quoted};
use crate::shims::spec::definable_name;
use indexmap::IndexSet;
use serde_json::json;
use std::borrow::Cow;

pub const FOLDER: &str = "reverts";

/// Writes the script and its companion files. `pipeline` is the default pipeline with the recipe applied.
pub fn files(recipe: &Recipe, context: &Context, pipeline: &str) -> Vec<GeneratedFile> {
    let (target, options) = (context.target, recipe.all(|actions| &actions.options));
    let (hidden, overrides) = (recipe.all(|actions| &actions.hide), recipe.all(|actions| &actions.override_ir));
    let overridden = overrides.iter().flat_map(|text| function_names(text, ItemKind::Definition));
    let intrinsics: IndexSet<Cow<str>> = overridden.filter(|name| definable_name(name) != *name).collect();
    let listed = |entries: Vec<String>| (!entries.is_empty()).then(|| shell_quoted(&entries.join(" ")));
    let machine = [format!("-mcpu={}", target.cpu), format!("-mattr=+{}", target.backend_ptx.feature())];
    let flags = |machine: &[String]| shell_quoted(&[machine, &options].concat().join(" "));
    let passes =
        if hidden.is_empty() { pipeline.to_owned() } else { format!("rewrite-symbols,{pipeline},rewrite-symbols") };
    let reverts = recipe.reverts.iter().filter(|revert| revert.actions.override_source.is_empty());
    let script = json!({
        "mark": GENERATED_MARK,
        "toolchain": context.toolchain.name,
        "sm": target.sm,
        "cpu": target.cpu,
        "version": target.ptx,
        "raise_header": target.cpu != target.sm,
        "reverts": Vec::from_iter(reverts.map(|revert| format!("# {}: {}", revert.name, revert.reason))),
        "passes": shell_quoted(&passes),
        // A front end that is not the back end may not know the machine.
        "opt_flags": flags(if context.toolchain.front == context.toolchain.backend { &machine } else { &[] }),
        "llc_flags": flags(&machine),
        "left_out": listed(recipe.all(|actions| &actions.leave_out)),
        "attributes": listed(recipe.all(|actions| &actions.attributes)),
        "hidden": !hidden.is_empty(),
        "overrides": !overrides.is_empty(),
        "renames": !intrinsics.is_empty(),
    });
    let file = |extension: &str, text: String| {
        GeneratedFile::new(
            [FOLDER, &context.toolchain.name, &format!("{}.{extension}", target.sm)].iter().collect(),
            text,
        )
    };
    let distinct: IndexSet<&String> = hidden.iter().collect();
    let names = Vec::from_iter(distinct.into_iter().map(|name| json!({ "name": name, "opaque": opaque_name(name) })));
    let map = (!names.is_empty()).then(|| render("reverts/hidden", &json!({ "mark": GENERATED_MARK, "names": names })));
    let definitions = itertools::join(overrides.iter().map(|text| linkable(text, &intrinsics)), "\n\n");
    let module = (!overrides.is_empty()).then(|| format!("; {GENERATED_MARK}. Do not edit.\n\n{definitions}\n"));
    let names =
        Vec::from_iter(intrinsics.iter().map(|name| json!({ "name": name, "definable": definable_name(name) })));
    let renames =
        (!names.is_empty()).then(|| render("reverts/overridden", &json!({ "mark": GENERATED_MARK, "names": names })));
    let optional = [("yaml", map), ("overrides.ll", module), ("overrides.yaml", renames)]
        .into_iter()
        .filter_map(|(extension, text)| Some(file(extension, text?)));
    std::iter::once(file("sh", render("reverts/script", &script))).chain(optional).collect()
}

/// Defines each of the intrinsics under another name, and only for a module that calls it.
fn linkable(text: &str, intrinsics: &IndexSet<Cow<str>>) -> String {
    let edits = items(text).into_iter().filter(|item| item.kind == ItemKind::Definition).filter_map(|item| {
        let (keyword, name) = (item.tokens().next()?, item.tokens().find(|token| token.kind == Kind::Global)?);
        let renamed = format!("@{}", definable_name(intrinsics.get(&name.name())?));
        Some([(keyword.span, "define linkonce_odr".to_owned()), (name.span, renamed)])
    });
    splice(text, edits.flatten())
}
