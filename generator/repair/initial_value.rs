//! Initial values that a back end writes wrongly, and those that nothing on the GPU would set.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use super::symbols;
use crate::conservative;
use crate::finding::Outcome;
use crate::llvm::{Layout, Opcode, Type, Value};
use crate::spec::Space;
use std::collections::HashSet;

pub const REPAIR: Repair = Repair {
    code: "initial-value",
    summary: "The back end writes a variable's initial value wrongly, or aborts on it",
    stages: &[Stage::Late],
    run: |job| restate(job).and_then(|()| break_cycles(job)),
};

pub const IMPOSSIBLE: Repair = Repair {
    code: "initial-value-impossible",
    summary: "A variable needs a constructor, an initial value in shared memory, or part of an address",
    stages: &[Stage::Late],
    run: refuse,
};

fn refuse(job: &mut Job) -> Result<(), String> {
    for variable in job.module.variables().into_iter().filter(|variable| variable.initialised_type().is_some()) {
        let (name, Some(initial)) = (variable.name(), variable.initialiser()) else { continue };
        let is_shared = variable.ty().address_space() == Some(Space::Shared.number());
        if name == "llvm.global_ctors" {
            let entries = initial.references().into_iter().flat_map(Value::references);
            for constructor in entries.filter(|field| field.is_function()) {
                let message =
                    "it is a global constructor, and a launch runs none; call it from a kernel that runs first";
                job.found(Outcome::Refused, constructor, message);
            }
        } else if is_shared && !variable.users().is_empty() && holds(initial, &is_nonzero) {
            let cause = format!("`{name}` has an initial value, which shared memory cannot have");
            job.found_in_module(Outcome::Refused, format!("{cause}; store the value at the start of the kernel"));
        } else if holds(initial, &is_narrow_address) {
            let cause = format!("the initial value of `{name}` holds an address in fewer than 64 bits");
            job.found_in_module(Outcome::Refused, format!("{cause}; keep the whole address, and truncate it in code"));
        }
    }
    Ok(())
}

/// Whether a constant or any of its parts passes the test. The contents of what it points to are no part of it.
fn holds(constant: Value, test: &impl Fn(Value) -> bool) -> bool {
    let has_parts = !constant.is_function() && !constant.is_global_variable();
    test(constant) || (has_parts && constant.references().into_iter().any(|part| holds(part, test)))
}

fn is_nonzero(constant: Value) -> bool {
    let is_leaf = constant.is_function() || constant.is_global_variable() || constant.references().is_empty();
    is_leaf && !constant.is_zero() && !constant.is_undefined()
}

fn is_narrow_address(constant: Value) -> bool {
    let is_shared = |pointer: &Value| pointer.ty().address_space() == Some(Space::Shared.number());
    constant.opcode() == Some(Opcode::PTR_TO_INT)
        && constant.ty().integer_bits().is_some_and(|bits| bits < 64)
        && !constant.operands().iter().any(is_shared)
}

/// Back ends write all other types correctly, so most modules need no probe.
fn is_unusual(ty: Type, layout: &Layout) -> bool {
    match (ty.fields(), ty.element(), ty.integer_bits()) {
        (Some(fields), ..) => fields.into_iter().any(|field| is_unusual(field, layout)),
        (_, Some(element), _) => ty.lanes().is_some() || is_unusual(element, layout),
        (.., Some(bits)) => ![8, 16, 32, 64].contains(&bits),
        _ => ty.is_number() && layout.bits(ty) == 16,
    }
}

/// The text of a type like this one with short arrays, and of a value in which no number is zero.
fn sample(ty: Type) -> (String, String) {
    let typed = |(ty, value): &(String, String)| format!("{ty} {value}");
    let repeated = |count: u64, element: Type, [open, close]: [char; 2]| {
        let element = sample(element);
        let values = vec![typed(&element); count as usize].join(", ");
        (format!("{open}{count} x {}{close}", element.0), format!("{open}{values}{close}"))
    };
    match (ty.fields(), ty.element(), ty.lanes()) {
        (Some(fields), ..) => {
            let (fields, (open, close)) = (
                Vec::from_iter(fields.into_iter().map(sample)),
                if ty.is_packed() { ("<{", "}>") } else { ("{", "}") },
            );
            let types = itertools::join(fields.iter().map(|(ty, _)| ty), ", ");
            (
                format!("{open}{types}{close}"),
                format!("{open}{}{close}", itertools::join(fields.iter().map(typed), ", ")),
            )
        }
        (_, Some(lane), Some(lanes)) => repeated(lanes.into(), lane, ['<', '>']),
        (_, Some(element), _) => repeated(ty.length().unwrap_or(0).min(2), element, ['[', ']']),
        _ if ty.integer_bits().is_some() => (ty.to_string(), "-1".to_owned()),
        _ => (ty.to_string(), if ty.is_number() { "1.5" } else { "zeroinitializer" }.to_owned()),
    }
}

fn restate(job: &mut Job) -> Result<(), String> {
    let layout = job.layout.clone();
    for variable in job.module.variables() {
        let Some(ty) = variable.initialised_type().filter(|ty| is_unusual(*ty, &layout)) else { continue };
        let (like, value) = sample(ty);
        if probe::is_right(job.module, &format!("@probe = addrspace(1) global {like} {value}"))? {
            continue;
        }
        let cause = format!("the back end cannot write the initial value of `{}` correctly", variable.name());
        if conservative::flatten_initial_value(job.module, &layout, variable) {
            job.found_in_module(Outcome::Repaired, cause);
        }
    }
    Ok(())
}

const CYCLE: &str = "@probe = addrspace(1) global ptr addrspace(1) @probe";

/// Enough variables that each cycle of initial values passes through one.
fn cycle_heads(variables: Vec<Value>) -> Vec<Value> {
    let (mut heads, mut open, mut seen) = (Vec::new(), HashSet::new(), HashSet::new());
    // A depth-first search without recursion, since a linked list can be long.
    let mut pending = Vec::from_iter(variables.into_iter().map(|variable| (variable, false)));
    while let Some((value, is_done)) = pending.pop() {
        if is_done {
            open.remove(&value);
        } else if open.contains(&value) {
            heads.extend((!heads.contains(&value)).then_some(value));
        } else if !value.is_function() && (!value.is_global_variable() || seen.insert(value)) {
            if value.is_global_variable() {
                open.insert(value);
                pending.push((value, true));
            }
            pending.extend(value.references().into_iter().map(|part| (part, false)));
        }
    }
    heads
}

/// PTX names a variable before its definition through an `.extern` declaration, and only if it is exported.
fn break_cycles(job: &mut Job) -> Result<(), String> {
    let heads = cycle_heads(job.module.variables());
    if heads.is_empty() || probe::compile(job.module, &[CYCLE.to_owned()])?[0].is_some() {
        return Ok(());
    }
    for variable in heads {
        let (name, space) = (variable.name(), variable.ty().address_space().unwrap_or_default());
        job.found_in_module(Outcome::Repaired, format!("the initial value of `{name}` leads back to it, which aborts the back end"));
        if !variable.is_exported() {
            job.report.notes.push(format!("`{name}` is exported, since PTX allows a cycle of initial values only then"));
            variable.set_name(if name.is_empty() { "cycle" } else { &name });
            variable.export();
            symbols::respell(job, variable)?;
        }
        // To LLVM this is another name, and it is written without its first byte.
        let (same_symbol, ty) = (format!("\u{1}{}", variable.name()), variable.initialised_type());
        let declaration = job.module.declare_variable(&same_symbol, ty.expect("it names a variable"), space);
        declaration.set_alignment(job.layout.variable_alignment(variable));
        variable.replace_uses(declaration);
        job.report.declared_early.push(variable.name());
    }
    Ok(())
}
