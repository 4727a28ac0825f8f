//! Writes the signatures, attributes and declarations that surround a body in LLVM IR.

use crate::languages::ir::global_names;
use crate::languages::{DYNAMIC_SHARED, IrType};
use crate::shims::spec::{Body, Call, Invocation, Shim, Variant};
use itertools::Itertools;
use std::collections::BTreeSet;

pub fn comment(text: &str) -> String {
    super::comment(text, "; ")
}

/// The variant's parameter list, such as `ptr %address, i32 %value`.
pub fn params(variant: &Variant) -> String {
    itertools::join(variant.params.iter().map(|param| format!("{} %{}", param.ty.ir(), param.name)), ", ")
}

/// The attributes of every function that holds one of the shim's bodies.
pub fn function_attributes(shim: &Shim) -> &'static str {
    if shim.effects.convergent { "alwaysinline convergent nomerge nounwind" } else { "alwaysinline nounwind" }
}

/// The parameter list for a function of the call's type, such as `i32 %argument0, ptr %argument1`.
pub fn numbered_params(call: &Call) -> String {
    itertools::join(call.arguments.iter().enumerate().map(|(index, (ty, _))| format!("{ty} %argument{index}")), ", ")
}

/// Declares the intrinsic that is called, with its attributes spelt out for a front end that does not know them.
pub fn declaration(invocation: &Invocation) -> Option<String> {
    Some(format!("{} {}", invocation.call()?.declaration(), invocation.effects.attributes().join(" ")))
}

pub fn declarations<'a>(bodies: impl IntoIterator<Item = &'a Body>) -> BTreeSet<String> {
    let of_body = |body: &'a Body| {
        let variable = || format!("@{DYNAMIC_SHARED} = external addrspace(3) global [0 x i8], align 128");
        body.invocations().filter_map(declaration).chain(body.uses_dynamic_shared().then(variable))
    };
    bodies.into_iter().flat_map(of_body).collect()
}

/// Keeps one declaration for each name, since shims with different effects may declare the same intrinsic.
pub fn distinct<'a>(declarations: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let named = declarations.into_iter().map(|declaration| (global_names(declaration).next(), declaration.as_str()));
    named.sorted().dedup_by(|a, b| a.0 == b.0).map(|(_, declaration)| declaration).collect()
}

/// Writes the instructions that compute `%new` from `%old` and `%b`, as LLVM defines the `atomicrmw` operation `verb`.
pub fn atomic_update(verb: &str, ty: &IrType) -> Option<String> {
    let call = |name: &str| format!("%new = call {ty} @llvm.{name}.{}({ty} %old, {ty} %b)", ty.mangled());
    let choose = |test: &str, then: &str, otherwise: &str| {
        format!("%test = {test}\n%new = select i1 %test, {ty} {then}, {ty} {otherwise}")
    };
    Some(match verb {
        "xchg" => format!("%new = bitcast {ty} %b to {ty}"),
        "add" | "sub" | "and" | "or" | "xor" | "fadd" | "fsub" => format!("%new = {verb} {ty} %old, %b"),
        "nand" => format!("%both = and {ty} %old, %b\n%new = xor {ty} %both, -1"),
        "min" | "max" => call(&format!("s{verb}")),
        "umin" | "umax" => call(verb),
        "usub_sat" => call("usub.sat"),
        "fmin" | "fmax" => call(&format!("{}num", &verb[1..])),
        "fminimum" | "fmaximum" | "fminimumnum" | "fmaximumnum" => call(&verb[1..]),
        "uinc_wrap" => {
            format!("%next = add {ty} %old, 1\n{}", choose(&format!("icmp uge {ty} %old, %b"), "0", "%next"))
        }
        "udec_wrap" => {
            format!("%next = sub {ty} %old, 1\n{}", choose(&format!("icmp uge {ty} %next, %b"), "%b", "%next"))
        }
        "usub_cond" => {
            format!("%next = sub {ty} %old, %b\n{}", choose(&format!("icmp uge {ty} %old, %b"), "%next", "%old"))
        }
        _ => return None,
    })
}
