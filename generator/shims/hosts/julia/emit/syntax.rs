//! Names, types, strings and conditions as Julia spells them.

use crate::base::text;
use crate::shims::spec::{Param, Type, Variant};

/// Julia's keywords, and the lower-case names that the generated module keeps for itself.
const RESERVED: &str = "baremodule begin break catch ccall check_layout const continue do else elseif end eval export \
    false finally for function global if import in include isa let llvmcall local macro method_table module nothing \
    quote return struct true try using where while";

/// A shim's or a parameter's name, with `_` after one that Julia reserves.
pub fn name(name: &str) -> String {
    let is_reserved = RESERVED.split(' ').any(|word| word == name.trim_end_matches('_'));
    if is_reserved { format!("{name}_") } else { name.to_owned() }
}

pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Bool => "Bool".into(),
        Type::Int { bits, signed } => format!("{}Int{bits}", if *signed { "" } else { "U" }),
        Type::F16 => "Float16".into(),
        Type::F32 => "Float32".into(),
        Type::F64 => "Float64".into(),
        Type::Bf16 => "UInt16".into(),
        Type::F16x2 | Type::Bf16x2 => "UInt32".into(),
        Type::Pointer { space, pointee } => format!("LLVMPtr{{{},{}}}", type_name(pointee), space.number()),
    }
}

/// Whether the type points to bytes, so that it accepts a pointer to anything.
pub fn is_untyped_pointer(ty: &Type) -> bool {
    matches!(ty, Type::Pointer { pointee, .. } if **pointee == Type::Int { bits: 8, signed: false })
}

fn array_type(element: &Type, length: usize) -> String {
    format!("NTuple{{{length},{}}}", type_name(element))
}

/// The type of a declared parameter, which is one scalar or the elements of an array.
pub fn declared_type(group: &[Param]) -> String {
    if group[0].array.is_some() { array_type(&group[0].ty, group.len()) } else { type_name(&group[0].ty) }
}

pub fn parameter(group: &[Param]) -> String {
    let param = &group[0];
    let ty = match (&param.immediate, param.ty.space()) {
        (Some(rule), _) if rule.run_time => format!("Union{{Val,{}}}", type_name(&param.ty)),
        (Some(_), _) => "Val".into(),
        (None, Some(space)) if is_untyped_pointer(&param.ty) => format!("LLVMPtr{{<:Any,{}}}", space.number()),
        (None, _) => declared_type(group),
    };
    format!("{}::{ty}", name(param.declared_name()))
}

/// The value inside an immediate's `Val`: its number, or the name of the choice.
pub fn immediate(param: &Param, value: u32) -> String {
    let choice = param.immediate.as_ref().and_then(|rule| rule.choices.get(value as usize));
    let is_plain =
        |name: &str| name.chars().all(|c| c.is_ascii_lowercase() || c == '_') && !["", "true", "false"].contains(&name);
    match choice {
        Some(name) if is_plain(name) => format!(":{name}"),
        Some(name) => format!(":var{}", string(name)),
        None => value.to_string(),
    }
}

pub fn tuple_type(types: impl IntoIterator<Item = String>) -> String {
    format!("Tuple{{{}}}", itertools::join(types, ","))
}

pub fn result_type(variant: &Variant) -> String {
    match &variant.results[..] {
        all @ [first, ..] if variant.returns_array => array_type(first, all.len()),
        [] => "Nothing".into(),
        [one] => type_name(one),
        several => tuple_type(several.iter().map(type_name)),
    }
}

pub fn tuple(items: &[String]) -> String {
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

/// Escapes text for a string literal, and keeps its line breaks.
pub fn escape(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '\\' | '"' | '$' => format!("\\{c}"),
        '\n' | ' '..='~' => c.to_string(),
        _ if c.is_alphanumeric() => c.to_string(),
        _ => format!("\\U{:08x}", u32::from(c)),
    });
    escaped.collect()
}

pub fn string(text: &str) -> String {
    format!("\"{}\"", escape(text).replace('\n', "\\n"))
}

/// Writes an `if` over pairs of a condition and its code. The last is the `else`, so its condition is not tested.
pub fn choose(keyword: &str, arms: &[(String, String)]) -> String {
    let Some(((_, otherwise), tested @ [_, ..])) = arms.split_last() else {
        return arms.iter().map(|(_, code)| code.as_str()).collect();
    };
    let tested = tested.iter().map(|(condition, code)| format!("{condition}\n{}\n", indent(code)));
    format!("{keyword} {}else\n{}\nend", itertools::join(tested, "elseif "), indent(otherwise))
}

pub fn indent(code: &str) -> String {
    text::indent(code, "    ")
}
