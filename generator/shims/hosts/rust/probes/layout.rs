//! A library that asks rustc how it lays types out.

use crate::languages::ir::Type;

/// Writes a crate whose functions `answer_I_J` return, for type `I`, its size, its alignment, and then each field's
/// offset.
pub fn layout_probe(types: &[Type]) -> String {
    let mut items = vec!["#![feature(offset_of)]\nuse core::mem::{align_of, offset_of, size_of};".to_owned()];
    for (index, ty) in types.iter().enumerate() {
        let name = rust_type(ty, &mut items);
        let fields = ty.fields().len();
        let offsets = (0..fields).map(|field| format!("offset_of!({name}, {field})"));
        let questions = [format!("size_of::<{name}>()"), format!("align_of::<{name}>()")].into_iter().chain(offsets);
        items.extend(questions.enumerate().map(|(number, question)| {
            format!("#[no_mangle] pub fn answer_{index}_{number}() -> u64 {{ const ANSWER: u64 = {question} as u64; ANSWER }}")
        }));
    }
    items.join("\n")
}

/// Spells the type in Rust, and adds the structs that it needs to `items`.
fn rust_type(ty: &Type, items: &mut Vec<String>) -> String {
    match ty {
        Type::Int(bits) => format!("i{bits}"),
        // Old compilers have no `f16`, and crates wrap this instead.
        &Type::HALF => "u16".to_owned(),
        &Type::FLOAT => "f32".to_owned(),
        &Type::DOUBLE => "f64".to_owned(),
        Type::Array(length, element) => format!("[{}; {length}]", rust_type(element, items)),
        Type::Struct(body) => {
            let fields = itertools::join(body.fields.iter().map(|field| rust_type(field, items)), ", ");
            let name = format!("Struct{}", items.len());
            items.push(format!("#[repr(C)] struct {name}({fields});"));
            name
        }
        // `parse_type` leaves no other type than a pointer.
        _ => "*const u8".to_owned(),
    }
}
