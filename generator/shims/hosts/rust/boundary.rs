//! The types of a shim's Rust signature, and the casts between them and the types inside a body.

use super::value::{Rust, RustValue, Ty, group, tuple};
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

pub fn result_type(results: &[Type]) -> String {
    group(results.iter().map(|result| rust_type(result, true)))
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

pub fn all_to_signature_types(results: &[Type], value: &RustValue) -> String {
    convert_all(results, &value.to_string(), |index, ty, text| match &value.ty {
        Ty::Struct(fields) if index < fields.len() => {
            to_signature_type(ty, &RustValue::named(fields[index].clone(), text.to_owned()))
        }
        _ => to_signature_type(ty, value),
    })
}

pub fn all_to_body_types(results: &[Type], value: &str) -> String {
    convert_all(results, value, |_, ty, text| to_body_type(ty, true, text))
}

/// Converts each result. Several results stay one value unless one of them needs a cast.
fn convert_all(results: &[Type], value: &str, convert: impl Fn(usize, &Type, &str) -> String) -> String {
    if let [only] = results {
        return convert(0, only, value);
    }
    let fields: Vec<String> = (0..results.len()).map(|index| format!("{value}.{index}")).collect();
    let converted: Vec<String> =
        results.iter().enumerate().map(|(index, ty)| convert(index, ty, &fields[index])).collect();
    if converted == fields { value.to_owned() } else { tuple(converted) }
}

/// Whether the shim may write through its pointers.
pub fn writes(shim: &Shim) -> bool {
    shim.effects.memory
        || shim.variants.iter().any(|variant| variant.results.iter().any(|result| result.space().is_some()))
}
