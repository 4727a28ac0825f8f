//! Parameters and results whose type crashes the back end or is misread by it. They are passed as arrays of plain
//! integers with the same size and alignment, so the PTX declares the same bytes and a launch is unchanged.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::finding::Outcome;
use crate::llvm::{Layout, LoadedModule, MOST_PARAMETER_ALIGNMENT, Opcode, Type, Value};
use crate::ptx::{self, Statement};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

pub const REPAIR: Repair = Repair {
    code: "parameter-type",
    summary: "The type of a parameter or result crashes the back end, or is misread by it",
    stages: &[Stage::Late],
    run,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Passing {
    ToKernel,
    InCall,
    /// Through a `byval` pointer.
    Copied,
}

/// Back ends pass all other types correctly, so most modules need no probe.
fn is_unusual(ty: Type) -> bool {
    ty.lanes().is_some()
        || ty.is_packed()
        || ty.integer_bits().is_some_and(|bits| ![1, 8, 16, 32, 64].contains(&bits))
        || parts(ty).into_iter().any(is_unusual)
}

fn parts(ty: Type) -> Vec<Type> {
    ty.fields().unwrap_or_else(|| ty.element().filter(|_| ty.lanes().is_none()).into_iter().collect())
}

fn is_empty(ty: Type) -> bool {
    ty.length() == Some(0) || ((ty.fields().is_some() || ty.length().is_some()) && parts(ty).into_iter().all(is_empty))
}

/// Before `at`, a value as its carrier or the other way round.
fn convert<'c>(at: Value<'c>, value: Value<'c>, ty: Type<'c>) -> Value<'c> {
    if is_empty(ty) || is_empty(value.ty()) { ty.undefined() } else { at.reinterpret_before(value, ty) }
}

fn vectors(ty: Type) -> Vec<Type> {
    if ty.lanes().is_some() { vec![ty] } else { parts(ty).into_iter().flat_map(vectors).collect() }
}

/// Without padding.
pub fn data_bytes(ty: Type, layout: &Layout) -> u64 {
    match parts(ty) {
        parts if parts.is_empty() => layout.stored_size(ty),
        parts => ty.length().unwrap_or(1) * parts.into_iter().map(|part| data_bytes(part, layout)).sum::<u64>(),
    }
}

fn probe_text(ty: Type, passing: Passing) -> String {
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

/// The bytes of a `.b32` or a `.v2.u16`, or `None` for a type that PTX lacks.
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

/// Lanes of an odd width may be packed at one end of a call, and spread out at the other.
fn round_trip(vector: Type) -> Option<String> {
    let bits = vector.element()?.integer_bits().filter(|bits| ![8, 16, 32].contains(bits) && *bits < 64)?;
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

fn is_mishandled(module: &LoadedModule, layout: &Layout, ty: Type, passing: Passing) -> Result<bool, String> {
    for text in vectors(ty).into_iter().filter(|_| passing == Passing::InCall).filter_map(round_trip) {
        if !probe::is_right(module, &text)? {
            return Ok(true);
        }
    }
    let types: Vec<Type> = vectors(ty).into_iter().chain([ty]).collect();
    let answers = probe::compile(module, &types.iter().map(|ty| probe_text(*ty, passing)).collect::<Vec<_>>())?;
    Ok(types
        .into_iter()
        .zip(answers)
        .any(|(ty, ptx)| ptx.and_then(|ptx| moves_every_byte(&ptx, data_bytes(ty, layout))) != Some(true)))
}

struct Rewriter<'a, 'j, 'c> {
    job: &'a mut Job<'j, 'c>,
    layout: Rc<Layout>,
    /// Deleted last: LLVM caches annotations by address, so a new function there would inherit them.
    replaced: Vec<Value<'c>>,
    carriers: HashMap<(Type<'c>, Passing), Option<Type<'c>>>,
}

impl<'c> Rewriter<'_, '_, 'c> {
    /// The type to pass instead of `ty`, if the back end mishandles that.
    fn carrier(&mut self, at: Value, ty: Type<'c>, passing: Passing) -> Result<Option<Type<'c>>, String> {
        if !self.carriers.contains_key(&(ty, passing)) {
            let is_needed = is_unusual(ty)
                && self.layout.size(ty) > 0
                && is_mishandled(self.job.module, &self.layout, ty, passing)?;
            let mut carrier = is_needed.then(|| self.layout.integer_array_like(ty, self.job.module)).transpose()?;
            // PTX has no empty parameter. A kernel gets no stand-in, since that would change its launch.
            if passing == Passing::InCall && is_empty(ty) {
                let ptx = probe::compile(self.job.module, &[probe_text(ty, passing)])?.pop().flatten();
                carrier = ptx.is_none_or(|ptx| ptx.contains("[0]")).then(|| ty.integer(32));
            }
            self.carriers.insert((ty, passing), carrier);
        }
        let carrier = self.carriers[&(ty, passing)];
        if carrier.is_some() {
            self.job.found(Outcome::Repaired, at, format!("the back end cannot pass `{}` correctly", ty.short_name()));
        }
        Ok(carrier)
    }

    /// The carriers of a function's or call's result and parameters, if it needs any. `byval` types change in place.
    fn plan(&mut self, value: Value<'c>, passing: Passing) -> Result<Option<Vec<Option<Type<'c>>>>, String> {
        let signature = value.signature();
        for index in (0..signature.len() - 1).filter(|_| passing == Passing::InCall) {
            if let Some(carrier) =
                value.by_value_type(index).map(|ty| self.carrier(value, ty, Passing::Copied)).transpose()?.flatten()
            {
                value.set_by_value_type(index, carrier);
            }
        }
        let carriers =
            signature.into_iter().map(|ty| self.carrier(value, ty, passing)).collect::<Result<Vec<_>, _>>()?;
        Ok(carriers.iter().any(Option::is_some).then_some(carriers))
    }

    fn rewrite_call(&mut self, call: Value<'c>) -> Result<(), String> {
        let Some(carriers) = self.plan(call, Passing::InCall)? else { return Ok(()) };
        let pack = |(argument, carrier): (Value<'c>, &Option<Type<'c>>)| {
            carrier.map_or(argument, |carrier| convert(call, argument, carrier))
        };
        let arguments: Vec<Value> = call.arguments().into_iter().zip(&carriers[1..]).map(pack).collect();
        let result = call.call_with_types(carriers[0].unwrap_or(call.ty()), &arguments);
        call.replace_with(carriers[0].map_or(result, |_| convert(call, result, call.ty())));
        Ok(())
    }

    fn rewrite_function(&mut self, old: Value<'c>, passing: Passing) -> Result<(), String> {
        let Some(carriers) = self.plan(old, passing)? else { return Ok(()) };
        let types: Vec<Type> =
            old.signature().into_iter().zip(&carriers).map(|(ty, carrier)| carrier.unwrap_or(ty)).collect();
        let new = self.job.module.with_signature(old, types[0], &types[1..]);
        let body = new.instructions();
        for ((from, to), carrier) in old.parameters().into_iter().zip(new.parameters()).zip(&carriers[1..]) {
            to.set_name(&from.name());
            from.replace_uses(carrier.zip(body.first()).map_or(to, |(_, first)| convert(*first, to, from.ty())));
        }
        for (ret, carrier) in
            body.into_iter().filter(|ret| ret.opcode() == Some(Opcode::RET)).filter_map(|ret| Some((ret, carriers[0]?)))
        {
            ret.set_operand(0, convert(ret, ret.operands()[0], carrier));
        }
        self.replaced.push(old);
        Ok(())
    }
}

/// Both ends of a call decide by type alone, so they agree even where the call is indirect.
fn run(job: &mut Job) -> Result<(), String> {
    let is_real = |callee: &Value| !callee.is_inline_assembly() && !callee.name().starts_with("llvm.");
    let (functions, instructions, kernels) = (job.module.functions(), job.module.instructions(), job.module.kernels());
    let mut rewriter = Rewriter { layout: job.layout.clone(), job, replaced: Vec::new(), carriers: HashMap::new() };
    for call in instructions.into_iter().filter(|call| call.callee().as_ref().is_some_and(is_real)) {
        rewriter.rewrite_call(call)?;
    }
    for function in functions.into_iter().filter(is_real) {
        rewriter.rewrite_function(
            function,
            if kernels.contains(&function) { Passing::ToKernel } else { Passing::InCall },
        )?;
    }
    rewriter.replaced.into_iter().for_each(Value::delete_if_unused);
    Ok(())
}
