//! Initial values that a back end writes wrongly, and those that nothing on the GPU would set.

mod addresses;
mod cycles;
mod relative;
mod shared;

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::Space;
use crate::rewriting::conservative;
use crate::rewriting::llvm::{Layout, Opcode, Type, Value};

pub const REPAIR: Repair = Repair {
    code: "initial-value",
    summary: "The back end writes a variable's initial value wrongly, leaves it out, or aborts on it",
    stages: &[Stage::Late],
    run: |job| {
        [shared::store_at_start, relative::make_absolute, addresses::simplify, restate, cycles::break_up]
            .iter()
            .try_for_each(|step| step(job))
    },
};

pub const IMPOSSIBLE: Repair = Repair {
    code: "initial-value-impossible",
    summary: "A variable needs a constructor, part of an address, too much data, or a value in shared memory that no kernel could store",
    stages: &[Stage::Late],
    run: refuse,
};

/// The most bytes of an initial value that are written out. PTX spells each in several characters, so more would take
/// gigabytes and minutes.
const WRITTEN_LIMIT: u64 = 64 << 20;

const TRAILING_ZEROS: &str = r#"@probe = addrspace(1) global [4 x i8] c"\01\00\00\00""#;

fn refuse(job: &mut Job) -> Result<(), String> {
    for variable in job.module.variables() {
        let (name, Some(initial)) = (variable.name(), variable.initialiser()) else { continue };
        if name == "llvm.global_ctors" {
            let entries = initial.references().into_iter().flat_map(Value::references);
            for constructor in entries.filter(|field| field.is_function()) {
                let message =
                    "it is a global constructor, and a launch runs none; call it from a kernel that runs first";
                job.found(Outcome::Refused, constructor, message);
            }
        } else if let Some(function) = shared::foreign_entry(job, variable) {
            let cause = format!("`{name}` has an initial value, which shared memory cannot have");
            let rest = "any kernel may call this function, so store the value at the start of each that does";
            job.found(Outcome::Refused, function, format!("{cause}; {rest}"));
        } else if written_bytes(job, initial)? > WRITTEN_LIMIT {
            let cause =
                format!("the initial value of `{name}` takes more than {} MiB to write out", WRITTEN_LIMIT >> 20);
            job.found_in_module(
                Outcome::Refused,
                format!("{cause}; leave it all zeros, and copy the data from the host"),
            );
        } else if holds(initial, &is_narrow_address) {
            let cause = format!("the initial value of `{name}` holds an address in fewer than 64 bits");
            job.found_in_module(Outcome::Refused, format!("{cause}; keep the whole address, and truncate it in code"));
        }
    }
    Ok(())
}

/// Returns the number of bytes of an initial value that the back end spells out, or 0 if the whole value is within the
/// limit.
fn written_bytes(job: &Job, initial: Value) -> Result<u64, String> {
    let size = job.layout.size(initial.ty());
    let end = if size > WRITTEN_LIMIT { end_of_data(&job.layout, initial) } else { 0 };
    Ok(if end > 0 && probe::emits(job.module, TRAILING_ZEROS.to_owned(), "1, 0, 0")? { size } else { end })
}

/// The offset past the last part of a constant that is neither zero nor undefined.
fn end_of_data(layout: &Layout, constant: Value) -> u64 {
    let (ty, has_data) = (constant.ty(), |part: &Value| !part.is_zero() && !part.is_undefined());
    let parts = if ty.fields().is_some() || ty.length().is_some() { constant.references() } else { Vec::new() };
    match parts.iter().rposition(has_data) {
        Some(last) if ty.fields().is_some() => layout.offset(ty, last) + end_of_data(layout, parts[last]),
        Some(last) => last as u64 * layout.size(parts[last].ty()) + end_of_data(layout, parts[last]),
        None if parts.is_empty() && has_data(&constant) => layout.size(ty),
        None => 0,
    }
}

/// Whether a constant or any of its parts passes the test. The contents of what it points to are no part of it.
fn holds(constant: Value, test: &impl Fn(Value) -> bool) -> bool {
    let has_parts = !constant.is_function() && !constant.is_global_variable();
    test(constant) || (has_parts && constant.references().into_iter().any(|part| holds(part, test)))
}

fn is_narrow_address(constant: Value) -> bool {
    let is_shared = |pointer: &Value| pointer.ty().address_space() == Some(Space::Shared.number());
    constant.opcode() == Some(Opcode::PTR_TO_INT)
        && constant.ty().integer_bits().is_some_and(|bits| bits < 64)
        && !constant.operands().iter().any(is_shared)
}

/// Whether an initial value of this type needs a probe. Back ends write all other types correctly.
fn is_unusual(ty: Type, layout: &Layout) -> bool {
    match (ty.fields(), ty.element(), ty.integer_bits()) {
        (Some(fields), ..) => fields.into_iter().any(|field| is_unusual(field, layout)),
        (_, Some(element), _) => ty.lanes().is_some() || is_unusual(element, layout),
        (.., Some(bits)) => ![8, 16, 32, 64].contains(&bits),
        _ => ty.is_number() && layout.bits(ty) == 16,
    }
}

/// Writes a type like this one but with short arrays, and a value of it in which no number is zero.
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
        let Some(ty) = variable.initialised_type() else {
            declare_as_bytes(job, variable)?;
            continue;
        };
        if !is_unusual(ty, &layout) {
            continue;
        }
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

/// Retypes a variable without data as bytes, if the back end would declare it with a type that PTX lacks, such as
/// `.u13`.
fn declare_as_bytes<'c>(job: &mut Job<'_, 'c>, variable: Value<'c>) -> Result<(), String> {
    let (ty, initial) = (variable.held_type(), variable.initialiser());
    let Some(bits) = ty.integer_bits() else { return Ok(()) };
    if !is_unusual(ty, &job.layout) {
        return Ok(());
    }
    let (linkage, value) = if initial.is_some() { ("", "undef") } else { ("external", "") };
    let text = format!("@probe = {linkage} addrspace(1) global {ty} {value}");
    let is_legal = |ptx: &String| !ptx.contains(".pred") && !ptx.contains(&format!(".u{bits} "));
    if !probe::compile(job.module, &[text])?[0].as_ref().is_some_and(is_legal) {
        let cause = format!("the back end declares `{}` with a type that PTX lacks", variable.name());
        job.found_in_module(Outcome::Repaired, cause);
        let bytes = job.module.parse_type(&format!("[{} x i8]", job.layout.size(ty)))?;
        let initial = initial.map(|old| if old.is_undefined() { bytes.undefined() } else { bytes.zero() });
        job.module.retype_variable(variable, bytes, initial, job.layout.variable_alignment(variable));
    }
    Ok(())
}
