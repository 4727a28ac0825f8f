//! Bodies as LLVM IR text.

use crate::spec::{Body, Call, Callee, Invocation, Line, Shim, Variant};
use std::collections::BTreeSet;

/// The contents of an LLVM string literal.
pub fn escape(text: &str) -> String {
    let byte = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    text.bytes().map(byte).collect()
}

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

/// The lines of a function's body after its `entry` label.
pub fn body(body: &Body) -> String {
    let lines = body.lines.iter().map(|line| match line {
        Line::Label(label) => format!("{label}:"),
        Line::Call(call) => format!("  {}", invocation(call)),
        Line::Other(instruction) => format!("  {instruction}"),
    });
    itertools::join(lines, "\n")
}

/// Attributes go on the call as well: LLVM replaces those of a declaration whose name it knows.
pub fn invocation(call: &Invocation) -> String {
    let (callee, attributes) = match &call.callee {
        Callee::Intrinsic(name) | Callee::Shim(name) => {
            (format!("@{name}"), if call.effects.convergent { " convergent nomerge".to_owned() } else { String::new() })
        }
        Callee::Asm { code, constraints } => {
            // The back end ignores `readonly`, and would move a load that has no clobber past a store.
            let clobber = (call.effects.memory || call.effects.reads).then_some("~{memory}");
            let constraints =
                itertools::join(constraints.split(',').filter(|part| !part.is_empty()).chain(clobber), ",");
            let flag = if call.effects.has_side_effects() { " sideeffect" } else { "" };
            let asm = format!("asm{flag} \"{}\", \"{}\"", escape(code), escape(&constraints));
            (asm, format!(" {}", call.effects.attributes().join(" ")))
        }
    };
    let operands =
        itertools::join(call.operands.iter().map(|operand| format!("{} {}", operand.ty, operand.value)), ", ");
    let result = call.result.as_ref().map_or(String::new(), |result| format!("{result} = "));
    format!("{result}call {} {callee}({operands}){attributes}", call.returns)
}

/// `i32 %argument0, ptr %argument1`, for a function of the call's type.
pub fn numbered_params(call: &Call) -> String {
    itertools::join(call.arguments.iter().enumerate().map(|(index, (ty, _))| format!("{ty} %argument{index}")), ", ")
}

/// The intrinsics that the bodies call, with their attributes spelt out for a front end that does not know them.
pub fn declarations<'a>(bodies: impl IntoIterator<Item = &'a Body>) -> BTreeSet<String> {
    let declare = |invocation: &Invocation| {
        Some(format!("{} {}", invocation.call()?.declaration(), invocation.effects.attributes().join(" ")))
    };
    bodies.into_iter().flat_map(Body::invocations).filter_map(declare).collect()
}

/// One declaration for each name: the same intrinsic may have been declared for shims with different effects.
pub fn distinct<'a>(declarations: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let name = |declaration: &'a str| declaration.split_once('@').and_then(|(_, rest)| rest.split('(').next());
    let mut all: Vec<&str> = declarations.into_iter().map(String::as_str).collect();
    all.sort_by_key(|declaration| (name(declaration), *declaration));
    all.dedup_by_key(|declaration| name(declaration));
    all
}
