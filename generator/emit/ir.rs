//! What stands around a body in LLVM IR.

use crate::ir::global_names;
use crate::spec::{Body, Call, Invocation, Shim, Variant};
use itertools::Itertools;
use std::collections::BTreeSet;

pub fn comment(text: &str) -> String {
    super::comment(text, "; ")
}

/// `ptr %address, i32 %value`
pub fn params(variant: &Variant) -> String {
    itertools::join(variant.params.iter().map(|param| format!("{} %{}", param.ty.ir(), param.name)), ", ")
}

/// Those of every function that holds one of the shim's bodies.
pub fn function_attributes(shim: &Shim) -> &'static str {
    if shim.effects.convergent { "alwaysinline convergent nomerge nounwind" } else { "alwaysinline nounwind" }
}

/// `i32 %argument0, ptr %argument1`, for a function of the call's type.
pub fn numbered_params(call: &Call) -> String {
    itertools::join(call.arguments.iter().enumerate().map(|(index, (ty, _))| format!("{ty} %argument{index}")), ", ")
}

/// That of the intrinsic which it calls, with the attributes spelt out for a front end that does not know them.
pub fn declaration(invocation: &Invocation) -> Option<String> {
    Some(format!("{} {}", invocation.call()?.declaration(), invocation.effects.attributes().join(" ")))
}

pub fn declarations<'a>(bodies: impl IntoIterator<Item = &'a Body>) -> BTreeSet<String> {
    bodies.into_iter().flat_map(Body::invocations).filter_map(declaration).collect()
}

/// One declaration for each name: the same intrinsic may have been declared for shims with different effects.
pub fn distinct<'a>(declarations: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let named = declarations.into_iter().map(|declaration| (global_names(declaration).next(), declaration.as_str()));
    named.sorted().dedup_by(|a, b| a.0 == b.0).map(|(_, declaration)| declaration).collect()
}
