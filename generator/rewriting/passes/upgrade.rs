//! Finds what LLVM rewrote while it parsed a module. A front end that builds the same IR in memory gets no such help.

use crate::base::finding::Place;
use crate::languages::ir::{self, Item, ItemKind, Kind};
use crate::rewriting::llvm::{LoadedModule, Value};
use std::collections::BTreeSet;

/// The parts of a module's source that parsing may upgrade.
#[derive(Default)]
struct UpgradableParts {
    intrinsics: BTreeSet<String>,
    /// Functions, each with a key of `!nvvm.annotations` that is not also stated in the new way.
    annotations: BTreeSet<(String, String)>,
}

impl UpgradableParts {
    fn of(module: &LoadedModule) -> Self {
        let annotations = module.annotations().into_iter();
        Self {
            intrinsics: module.functions().into_iter().filter_map(|function| stem(&function.name())).collect(),
            annotations: annotations
                .filter(|(on, key, _)| on.is_function() && !(key == "kernel" && Value::has_kernel_convention(*on)))
                .map(|(on, key, _)| (on.name(), key))
                .collect(),
        }
    }

    fn in_text(text: &str) -> Self {
        let items = ir::items(text);
        let of_kind = |kind| items.iter().filter(move |item| item.kind == kind);
        let is_kernel = |item: &&Item| {
            item.tokens().take_while(|token| token.kind != Kind::Global).any(|token| token.text == "ptx_kernel")
        };
        let kernels: BTreeSet<_> =
            of_kind(ItemKind::Definition).filter(is_kernel).filter_map(Item::global_name).collect();
        let is_among =
            |item: &Item, names: &BTreeSet<&str>| item.tokens().next().is_some_and(|it| names.contains(it.text));
        let list = of_kind(ItemKind::Metadata).filter(|item| is_among(item, &BTreeSet::from(["!nvvm.annotations"])));
        let listed: BTreeSet<&str> = list.flat_map(Item::tokens).map(|token| token.text).collect();

        let mut annotations = BTreeSet::new();
        for node in of_kind(ItemKind::Metadata).filter(|item| is_among(item, &listed)) {
            let Some(function) = ir::global_names(node.text()).next() else { continue };
            let keys = node.tokens().filter(|token| token.kind == Kind::String).map(|token| token.name());
            let needed = keys.filter(|key| key != "kernel" || !kernels.contains(&function));
            annotations.extend(needed.map(|key| (function.to_string(), key.into_owned())));
        }
        let called = of_kind(ItemKind::Definition).flat_map(|item| ir::global_names(item.text()));
        Self { intrinsics: called.filter_map(|name| stem(&name)).collect(), annotations }
    }
}

/// An NVVM intrinsic's name, without the pointee types that opaque pointers dropped from it.
fn stem(name: &str) -> Option<String> {
    let is_pointer =
        |part: &str| part.strip_prefix('p').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let parts = name.strip_suffix(".old").unwrap_or(name).split('.').take_while(|part| !is_pointer(part));
    name.starts_with("llvm.nvvm.").then(|| itertools::join(parts, "."))
}

/// Describes each upgrade that the parser made. `module` must be fresh from parsing `source`.
pub fn list(module: &LoadedModule, source: &[u8]) -> Vec<(Place, String)> {
    let lazy = module.read_lazily(source);
    // Bitcode with no kernel is a library such as libdevice, which is only ever read from its file.
    if lazy.is_some() && module.kernels().is_empty() {
        return Vec::new();
    }
    let written =
        lazy.as_ref().map_or_else(|| UpgradableParts::in_text(&String::from_utf8_lossy(source)), UpgradableParts::of);
    let kept = UpgradableParts::of(module).intrinsics;
    let annotated: BTreeSet<(String, String)> =
        module.annotations().into_iter().map(|(on, key, _)| (on.name(), key)).collect();

    let intrinsics = written.intrinsics.difference(&kept).map(|name| {
        (Place::default(), format!("`{name}` is gone from this LLVM, and works only because parsing replaces it"))
    });
    let is_function = |name: &str| module.function(name).is_some();
    let annotations = written.annotations.difference(&annotated).filter(|(name, _)| is_function(name));
    let annotations = annotations.map(|(function, key)| {
        let modern = if key == "kernel" { "the `ptx_kernel` calling convention" } else { "an attribute" };
        let message = format!("the annotation `{key}` works only because parsing turns it into {modern}");
        (Place::function(function), message)
    });
    intrinsics.chain(annotations).collect()
}
