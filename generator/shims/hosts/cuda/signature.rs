//! The names and types of a shim's C++ signature, and the conversions between those types and a body's.

use super::code::{Cpp, Names};
use super::value::{CppValue, Ty};
use crate::languages::Space;
use crate::shims::emit::names::{Keywords, camel_case};
use crate::shims::spec::{Identifier, Param, Shim, Type, Variant};
use itertools::Itertools;

/// The header's `Array` has a field for each element up to this length, so that a structured binding takes it apart.
const FIELD_LIMIT: usize = 8;

pub fn function_name(shim: &Shim, variant: &Variant) -> String {
    let suffix = if shim.variants.len() > 1 { variant.space.suffix() } else { "" };
    Cpp::unreserved(&format!("{}{suffix}", shim.name))
}

/// Lists the names that a variant declares: its function, which also names its macro, its result struct, and its
/// enumerations with their members.
pub fn identifiers(shim: &Shim, variant: &Variant) -> Vec<Identifier> {
    let mut all = vec![Identifier::global(function_name(shim, variant), format!("the shim `{}`", shim.name))];
    if has_result_struct(variant) {
        let types = variant.results.iter().map(type_name).join(", ");
        all.push(Identifier::global(result_type(variant), format!("the results `({types})`")));
    }
    for (param, rule) in variant.immediates().filter(|(_, rule)| !rule.choices.is_empty()) {
        all.push(Identifier::global(enumeration(param), "the type of an immediate".to_owned()));
        // The shims that share an enumeration may spell a member differently, since each has its own values.
        all.extend(rule.choices.iter().zip(0..).map(|(choice, value)| Identifier {
            scope: format!("{} {}", variant.symbol, param.name),
            name: immediate(param, value),
            meaning: format!("the choice `{choice}`"),
        }));
    }
    all
}

/// The name of the parameter's enumeration. Shims that name a parameter alike share it.
pub fn enumeration(param: &Param) -> String {
    // The other capitalised names are those of the structs of results, which end in `Results`.
    let name = camel_case(&param.name);
    if ["Array", "Pointer"].contains(&&*name) { name + "Choice" } else { name }
}

/// The name of a choice. Inside its enumeration it may be that of one of the header's types.
pub fn enumerator(choice: &str) -> String {
    if Type::named(choice).is_some_and(|ty| ty != Type::Bool) { choice.to_owned() } else { Cpp::identifier(choice) }
}

/// Writes an immediate's value as a template argument.
pub fn immediate(param: &Param, value: u32) -> String {
    match param.immediate.as_ref().and_then(|rule| rule.choices.get(value as usize)) {
        Some(choice) => format!("{}::{}", enumeration(param), enumerator(choice)),
        None => value.to_string(),
    }
}

fn scalar_name(ty: &Type) -> String {
    match ty {
        Type::F32 => "float".to_owned(),
        Type::F64 => "double".to_owned(),
        Type::Int { bits: 8, signed: false } => "void".to_owned(),
        _ => ty.to_string(),
    }
}

pub fn type_name(ty: &Type) -> String {
    match ty {
        Type::Pointer { pointee, .. } => format!("{}*", scalar_name(pointee)),
        Type::Int { .. } => ty.to_string(),
        _ => scalar_name(ty),
    }
}

/// The type that a pointer parameter points to, with its `const`.
fn pointee(shim: &Shim, param: &Param) -> Option<String> {
    let Type::Pointer { space, pointee } = &param.ty else { return None };
    let is_const = param.is_read_only || *space == Space::Constant || !shim.effects.memory;
    Some(format!("{}{}", if is_const { "const " } else { "" }, scalar_name(pointee)))
}

pub fn parameter_type(shim: &Shim, param: &Param) -> String {
    match pointee(shim, param) {
        Some(pointee) if pointee.ends_with("64") => format!("Pointer<{pointee}>"),
        Some(pointee) => format!("{pointee}*"),
        None => type_name(&param.ty),
    }
}

/// Lists the names of a variant's parameters in C++.
pub fn names(variant: &Variant) -> Names {
    let mut names = Names::default();
    variant.params.iter().for_each(|param| drop(names.of(param.declared_name())));
    names
}

pub fn array_type(element: &Type, length: usize) -> String {
    format!("Array<{}, {length}>", type_name(element))
}

/// Writes an element of an array without `operator[]`, which takes longer to compile.
pub fn element(array: &str, index: usize, length: usize) -> String {
    if length <= FIELD_LIMIT { format!("{array}.{}", field(index)) } else { format!("{array}.at[{index}]") }
}

/// Writes the braces that make an array of these elements.
pub fn array(elements: &[String]) -> String {
    let list = elements.join(", ");
    if elements.len() <= FIELD_LIMIT { format!("{{{list}}}") } else { format!("{{{{{list}}}}}") }
}

pub fn has_result_struct(variant: &Variant) -> bool {
    variant.results.len() > 1 && !variant.returns_array
}

/// The C++ return type. Several results form a struct, such as `U32x4Results` or `U32BoolResults`.
pub fn result_type(variant: &Variant) -> String {
    let run = |(count, ty): (usize, &Type)| {
        let name = camel_case(&type_name(ty).replace('*', "_pointer"));
        match (count, ty) {
            // The name is repeated for two halves, since `F16x2` means one packed pair.
            (1, _) | (2, Type::F16 | Type::Bf16) => name.repeat(count),
            _ => format!("{name}x{count}"),
        }
    };
    match &variant.results[..] {
        [] => "void".to_owned(),
        all @ [first, ..] if variant.returns_array => array_type(first, all.len()),
        [one] => type_name(one),
        several => String::from_iter(several.iter().dedup_with_count().map(run)) + "Results",
    }
}

pub fn field(index: usize) -> String {
    format!("r{index}")
}

pub fn inner_type(ty: &Type) -> Ty {
    Ty::of(&ty.ir()).expect("a signature has only scalars")
}

/// Whether a body holds a value of this type as another C++ type.
pub fn is_converted(ty: &Type) -> bool {
    inner_type(ty).to_string() != type_name(ty)
}

/// Converts a value from its type in the signature, whose C++ name is `name`, to its type in the body.
pub fn to_body_type(ty: &Type, name: String, text: String) -> CppValue {
    let inner = inner_type(ty);
    let converted = match ty {
        Type::Int { signed: true, .. } => format!("{inner}({text})"),
        Type::F16 | Type::Bf16 | Type::F16x2 | Type::Bf16x2 => format!("bit_cast<{inner}>({text})"),
        _ => text.clone(),
    };
    CppValue { original: Some((name, text)), ..CppValue::new(inner, converted) }
}

/// Converts a value from its type in the body to the result type `ty`.
pub fn to_signature_type(ty: &Type, value: &CppValue) -> String {
    value.original_as(&type_name(ty)).unwrap_or_else(|| match ty {
        Type::Int { signed: true, .. } => value.signed(),
        Type::F16 | Type::Bf16 | Type::F16x2 | Type::Bf16x2 => format!("bit_cast<{ty}>({value})"),
        Type::Pointer { pointee, .. } => format!("detail::as<{}>({value})", scalar_name(pointee)),
        _ => value.text.clone(),
    })
}

/// Converts a value from its type in the body to the type of a called shim's parameter.
pub fn argument(shim: &Shim, param: &Param, value: &CppValue) -> String {
    value.original_as(&parameter_type(shim, param)).unwrap_or_else(|| match pointee(shim, param) {
        Some(pointee) if pointee == "const void" => value.text.clone(),
        _ => to_signature_type(&param.ty, value),
    })
}
