//! Tells whether the back end passes a type correctly.

use super::{Passing, data_bytes, vectors};
use crate::execution::machine;
use crate::languages::Space;
use crate::languages::ptx::{self, Statement};
use crate::rewriting::llvm::{Layout, LoadedModule, MOST_PARAMETER_ALIGNMENT, Type};
use crate::rewriting::repair::support::probe;
use std::collections::{HashMap, HashSet};

fn text(ty: Type, passing: Passing) -> String {
    let name = ty.without_names();
    match (passing, ty.lanes().zip(ty.element())) {
        (Passing::ToKernel, lanes) => {
            let store = |(lane, element): (u32, Type)| {
                format!(
                    "%lane{lane} = extractelement {name} %value, i32 {lane}\nstore volatile {element} %lane{lane}, ptr null"
                )
            };
            let each_lane =
                lanes.map(|(count, element)| itertools::join((0..count).map(|lane| store((lane, element))), "\n"));
            let body = each_lane.unwrap_or_else(|| format!("store volatile {name} %value, ptr null"));
            format!("define ptx_kernel void @probe({name} %value) {{\n{body}\nret void\n}}")
        }
        (Passing::InCall, _) => {
            let body = format!("%result = call {name} @callee({name} %value)\nret {name} %result");
            format!("declare {name} @callee({name})\ndefine {name} @probe({name} %value) {{\n{body}\n}}")
        }
        (Passing::Copied, _) => {
            let body = format!("call void @callee(ptr byval({name}) @value)\nret void");
            format!(
                "@value = external global {name}\ndeclare void @callee(ptr byval({name}))\ndefine void @probe() {{\n{body}\n}}"
            )
        }
    }
}

/// Whether the back end crashes on an empty type, or declares it as an array of no bytes, which PTX lacks.
pub fn declares_empty_parameter(module: &LoadedModule, ty: Type, passing: Passing) -> Result<bool, String> {
    Ok(probe::compile(module, &[text(ty, passing)])?.pop().flatten().is_none_or(|ptx| ptx.contains("[0]")))
}

/// Whether a kernel's pointer parameter is declared to point to other than global memory. Only OpenCL's driver
/// loads such a kernel.
pub fn names_unloadable_space(module: &LoadedModule, ty: Type) -> Result<bool, String> {
    if ty.address_space().is_none_or(|space| space <= Space::Global.number()) {
        return Ok(false);
    }
    let ptx = probe::compile(module, &[text(ty, Passing::ToKernel)])?.pop().flatten().unwrap_or_default();
    Ok([".shared", ".const", ".local"].iter().any(|space| ptx.contains(&format!(".ptr {space}"))))
}

/// Returns the size in bytes of a type such as `.b32` or `.v2.u16`, or `None` for a type that PTX lacks.
fn width(suffixes: &str) -> Option<u64> {
    let lanes = suffixes.split('.').find_map(|part| part.strip_prefix('v')?.parse().ok()).unwrap_or(1);
    let bits: u64 =
        suffixes.rsplit('.').next()?.get(1..)?.parse().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits))?;
    Some(lanes * bits / 8)
}

/// Whether a probe declares its parameters legally, and moves all of their data and nothing beyond.
fn moves_every_byte(text: &str, data_bytes: u64) -> Option<bool> {
    let module = ptx::Listing::parse(text);
    let function = module.function("probe")?;
    let in_body = function
        .body
        .iter()
        .filter_map(|statement| if let Statement::Directive(tokens) = statement { Some(tokens) } else { None });
    let mut slots: HashMap<&str, (u64, HashSet<u64>)> = HashMap::new();
    for declaration in
        in_body.chain([&function.header]).flat_map(|tokens| tokens.split(|token| *token == ".param").skip(1))
    {
        let (ty, name, count) = match declaration {
            [".align", alignment, ..] if alignment.parse().ok() > Some(MOST_PARAMETER_ALIGNMENT) => return Some(false),
            [".align", _, ty, name, "[", count, ..] => (ty, name, count.parse().ok()?),
            [ty, name, ..] => (ty, name, 1),
            _ => return None,
        };
        slots.insert(name, (width(ty)? * count, HashSet::new()));
    }
    for access in function.instructions().filter(|instruction| instruction.opcode.contains(".param")) {
        let (name, offset) = match access.operands.split(|token| *token == "[").nth(1)? {
            [name, "+", offset, ..] => (name, offset.parse().ok()?),
            address => (address.first()?, 0),
        };
        let ((size, moved), width) = (slots.get_mut(name)?, width(access.opcode)?);
        if offset % width != 0 || offset + width > *size {
            return Some(false);
        }
        moved.extend(offset..offset + width);
    }
    // A probe has no constant but its null pointer, so a constant zero means that a lane was dropped.
    let is_constant = |found: &ptx::Instruction| {
        matches!(found.opcode, "mov.b16" | "mov.u16" | "mov.b32") && found.operands.last() == Some(&"0")
    };
    Some(slots.values().all(|(_, moved)| moved.len() as u64 >= data_bytes) && !function.instructions().any(is_constant))
}

/// Returns the width of a vector's integer lanes if it is not that of a register. Such lanes are packed in memory, and
/// a back end may spread them out.
fn odd_lane_bits(vector: Type) -> Option<u32> {
    vector.element()?.integer_bits().filter(|bits| ![8, 16, 32].contains(bits) && *bits < 64)
}

/// Whether a kernel finds the last lane where a launch puts it.
fn is_read_packed(module: &LoadedModule, layout: &Layout, vector: Type) -> Result<bool, String> {
    let Some((bits, last)) = odd_lane_bits(vector).zip(vector.lanes().map(|lanes| lanes - 1)) else { return Ok(true) };
    let kernel = format!(
        "define ptx_kernel void @probe(ptr %out, {vector} %value) {{
           %lane = extractelement {vector} %value, i32 {last}
           %wide = zext i{bits} %lane to i64
           store i64 %wide, ptr %out
           ret void
         }}"
    );
    let (mut argument, bit) = (vec![0; layout.size(vector) as usize], (bits * last) as usize);
    argument[bit / 8] = 1 << (bit % 8);
    let run = |ptx: String| machine::PtxProgram::load(&ptx, |_| None).outputs("probe", &[&argument], 1);
    Ok(probe::compile(module, &[kernel])?.pop().flatten().and_then(run).is_some_and(|lane| lane[0].bits == 1))
}

/// Writes a probe that passes a vector of odd lanes to a function and back, which shows whether both ends of a call
/// agree.
fn round_trip(vector: Type) -> Option<String> {
    let bits = odd_lane_bits(vector)?;
    let wide = format!("<{} x i{}>", vector.lanes()?, if bits < 32 { 32 } else { 64 });
    Some(format!(
        "define weak {vector} @same({vector} %value) {{
           ret {vector} %value
         }}
         define ptx_kernel void @probe(ptr %in, ptr %out) {{
           %given = load {wide}, ptr %in
           %value = trunc {wide} %given to {vector}
           %same = call {vector} @same({vector} %value)
           %result = zext {vector} %same to {wide}
           store {wide} %result, ptr %out
           ret void
         }}"
    ))
}

pub fn is_mishandled(module: &LoadedModule, layout: &Layout, ty: Type, passing: Passing) -> Result<bool, String> {
    for vector in vectors(ty) {
        let is_right = match passing {
            Passing::ToKernel => is_read_packed(module, layout, vector)?,
            Passing::InCall => round_trip(vector).map_or(Ok(true), |trip| probe::is_right(module, &trip))?,
            Passing::Copied => true,
        };
        if !is_right {
            return Ok(true);
        }
    }
    let types: Vec<Type> = vectors(ty).into_iter().chain([ty]).collect();
    let answers = probe::compile(module, &types.iter().map(|ty| text(*ty, passing)).collect::<Vec<_>>())?;
    Ok(types
        .into_iter()
        .zip(answers)
        .any(|(ty, ptx)| ptx.and_then(|ptx| moves_every_byte(&ptx, data_bytes(ty, layout))) != Some(true)))
}
