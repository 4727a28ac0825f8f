//! Finds what LLVM rewrote while it parsed a module. A front end that builds the same IR in memory gets no such help.

use crate::finding::Place;
use crate::llvm::{LoadedModule, Value};
use std::collections::BTreeSet;

/// What a module says in the old ways.
#[derive(Default)]
struct Written {
    intrinsics: BTreeSet<String>,
    /// Functions, each with a key of `!nvvm.annotations` that nothing else says of it.
    annotations: BTreeSet<(String, String)>,
}

impl Written {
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
        let symbol = |line: &str| Some(line.split_once('@')?.1.split(['(', ',']).next()?.trim_matches('"').to_owned());
        let starting =
            |start: &'static str| text.lines().map(str::trim_start).filter(move |line| line.starts_with(start));
        let kernels: BTreeSet<String> =
            starting("define ").filter(|line| line.contains(" ptx_kernel ")).filter_map(symbol).collect();
        let mut annotations = BTreeSet::new();
        for line in starting("!").filter(|_| text.contains("!nvvm.annotations")) {
            let Some(function) = symbol(line) else { continue };
            let keys = line.split(", !\"").skip(1).filter_map(|rest| rest.split('"').next());
            let alone = keys.filter(|key| *key != "kernel" || !kernels.contains(&function));
            annotations.extend(alone.map(|key| (function.clone(), key.to_owned())));
        }
        let called = text.lines().filter(|line| line.contains("call ")).filter_map(|line| line.split(';').next());
        Self { intrinsics: called.filter_map(|line| stem(&symbol(line)?)).collect(), annotations }
    }
}

/// An NVVM intrinsic's name, without the pointee types that opaque pointers dropped from it.
fn stem(name: &str) -> Option<String> {
    let is_pointer =
        |part: &str| part.strip_prefix('p').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    let parts = name.strip_suffix(".old").unwrap_or(name).split('.').take_while(|part| !is_pointer(part));
    name.starts_with("llvm.nvvm.").then(|| itertools::join(parts, "."))
}

/// `module` must be fresh from parsing `source`.
pub fn list(module: &LoadedModule, source: &[u8]) -> Vec<(Place, String)> {
    let outline = module.outline_of(source);
    // Bitcode with no kernel is a library such as libdevice, which is only ever read from its file.
    if outline.is_some() && module.kernels().is_empty() {
        return Vec::new();
    }
    let written = outline.as_ref().map_or_else(|| Written::in_text(&String::from_utf8_lossy(source)), Written::of);
    let kept = Written::of(module).intrinsics;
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
