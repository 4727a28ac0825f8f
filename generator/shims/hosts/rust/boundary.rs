//! The types of a shim's Rust signature, and the casts between them and the types inside a body.

use super::value::{Rust, RustValue, Ty, group};
use crate::languages::{SYMBOL_PREFIX, Space};
use crate::shims::emit::names::Keywords;
use crate::shims::spec::{Effects, Identifier, Param, Shim, Type, Variant};

/// This suffix marks the function that takes its immediates as run-time values.
pub const RUN_TIME_SUFFIX: &str = "_dynamic";

pub fn function_name(variant: &Variant, suffix: &str) -> String {
    Rust::unreserved(&format!("{}{suffix}", &variant.symbol[SYMBOL_PREFIX.len()..]))
}

/// The constant for a named value of an immediate.
pub fn choice_name(param: &Param, choice: &str) -> String {
    Rust::identifier(&format!("{}_{choice}", param.name)).to_ascii_uppercase()
}

/// Lists the names that a variant declares: its functions, and the constants for their immediates.
pub fn identifiers(shim: &Shim, variant: &Variant) -> Vec<Identifier> {
    let mut all = vec![Identifier::global(function_name(variant, ""), format!("the shim `{}`", shim.name))];
    if variant.immediates().any(|(_, rule)| rule.run_time) {
        let meaning = format!("the run-time form of `{}`", shim.name);
        all.push(Identifier::global(function_name(variant, RUN_TIME_SUFFIX), meaning));
    }
    for (param, rule) in variant.immediates() {
        // The module leaves out a constant that two immediates number differently.
        all.extend(rule.choices.iter().map(|choice| Identifier {
            scope: format!("{} {}", variant.symbol, param.name),
            name: choice_name(param, choice),
            meaning: format!("the choice `{choice}`"),
        }));
    }
    all
}

/// A shim is safe unless its caller must vouch for an address, or for which threads arrive.
pub fn is_unsafe(shim: &Shim, variant: &Variant) -> bool {
    let Effects { convergent, memory, reads, .. } = shim.effects;
    convergent || memory || reads || variant.params.iter().any(|param| param.ty.space().is_some())
}

pub fn rust_type(ty: &Type, is_written: bool) -> String {
    match ty {
        Type::Bf16 => "u16".to_owned(),
        Type::F16x2 | Type::Bf16x2 => "u32".to_owned(),
        Type::Pointer { pointee, .. } => {
            format!("*{} {}", if is_const(ty, is_written) { "const" } else { "mut" }, rust_type(pointee, is_written))
        }
        _ => ty.to_string(),
    }
}

pub fn array_type(element: &Type, length: usize) -> String {
    format!("[{}; {length}]", rust_type(element, true))
}

pub fn result_type(variant: &Variant) -> String {
    match &variant.results[..] {
        all @ [first, ..] if variant.returns_array => array_type(first, all.len()),
        all => group(all.iter().map(|result| rust_type(result, true))),
    }
}

/// Writes one of the results that `value` holds in the signature's type.
pub fn result(variant: &Variant, value: &str, index: usize) -> String {
    match variant.results.len() {
        _ if variant.returns_array => format!("{value}[{index}]"),
        1 => value.to_owned(),
        _ => format!("{value}.{index}"),
    }
}

/// Writes the argument for a declared parameter from the expressions for its scalars.
pub fn argument(param: &Param, scalars: impl IntoIterator<Item = String>) -> String {
    let list = itertools::join(scalars, ", ");
    if param.array.is_some() { format!("[{list}]") } else { list }
}

fn is_const(pointer: &Type, is_written: bool) -> bool {
    !is_written || pointer.space() == Some(Space::Constant)
}

/// Converts a value from its type in the signature to its type in the body.
pub fn to_body_type(ty: &Type, is_written: bool, value: &str) -> String {
    match ty {
        Type::Int { bits, signed: true } => format!("{value} as u{bits}"),
        Type::Pointer { pointee, .. } => {
            let bytes = if rust_type(pointee, true) == "u8" { "" } else { ".cast::<u8>()" };
            format!("{value}{bytes}{}", if is_const(ty, is_written) { ".cast_mut()" } else { "" })
        }
        _ => value.to_owned(),
    }
}

/// Converts a value from its type in the body to its type in the signature.
pub fn to_signature_type(ty: &Type, value: &RustValue) -> String {
    match ty {
        Type::Int { signed: true, .. } => value.signed(),
        Type::Pointer { pointee, .. } if rust_type(pointee, true) != "u8" => format!("{value}.cast()"),
        _ => value.to_string(),
    }
}

pub fn all_to_signature_types(variant: &Variant, value: &RustValue) -> String {
    let convert = |(index, ty): (usize, &Type)| match &value.ty {
        Ty::Struct(fields) => to_signature_type(ty, &RustValue::named(fields[index].clone(), value.field(index))),
        _ => to_signature_type(ty, value),
    };
    let converted = Vec::from_iter(variant.results.iter().enumerate().map(convert));
    if variant.returns_array { format!("[{}]", converted.join(", ")) } else { regroup(&value.to_string(), converted) }
}

pub fn all_to_body_types(variant: &Variant, value: &str) -> String {
    let convert = |(index, ty)| to_body_type(ty, true, &result(variant, value, index));
    regroup(value, variant.results.iter().enumerate().map(convert).collect())
}

/// Groups the converted fields of a tuple, which stays one value unless one of them needs a cast.
fn regroup(value: &str, converted: Vec<String>) -> String {
    let is_same = converted.iter().enumerate().all(|(index, field)| *field == format!("{value}.{index}"));
    if is_same { value.to_owned() } else { group(converted) }
}

/// Whether the shim may write through its pointers.
pub fn writes(shim: &Shim) -> bool {
    shim.effects.memory
        || shim.variants.iter().any(|variant| variant.results.iter().any(|result| result.space().is_some()))
}
