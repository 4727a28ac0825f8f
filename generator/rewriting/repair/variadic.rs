//! Variadic functions, whose two ends disagree on where the arguments are.
//!
//! Each gets one more parameter instead: a pointer to the other arguments, laid out as a struct. That is CUDA's own
//! convention, so a `va_list` still suits `vprintf`, and code from a front end that walks it by itself.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Layout, Opcode, Value};
use itertools::Itertools;

pub const REPAIR: Repair = Repair {
    code: "variadic-call",
    summary: "A variadic function aborts the back end, or reads its arguments from the wrong place",
    stages: &[Stage::Late],
    run,
};

/// The two ways to read an `i64` that follows an `i32`. Clang writes the second.
const BY_VA_ARG: &str = "%narrow = va_arg ptr %list, i32\n%wide = va_arg ptr %list, i64";
const BY_LOADS: &str =
    "%start = load ptr, ptr %list\n%at = getelementptr i64, ptr %start, i64 1\n%wide = load i64, ptr %at";

fn probe_text(reads: &str, ty: &str) -> String {
    format!(
        "declare void @llvm.va_start(ptr)
         declare void @llvm.va_end(ptr)
         define internal {ty} @second(i32 %unused, ...) noinline {{
           %list = alloca ptr
           call void @llvm.va_start(ptr %list)
           {reads}
           call void @llvm.va_end(ptr %list)
           ret {ty} %wide
         }}
         define ptx_kernel void @probe(ptr %out, i32 %narrow, ptr %in) {{
           %wide = load {ty}, ptr %in
           %second = call {ty} (i32, ...) @second(i32 0, i32 %narrow, {ty} %wide)
           store {ty} %second, ptr %out
           ret void
         }}"
    )
}

/// The function attributes that may deny that a function reads through its new parameter.
const MEMORY_ATTRIBUTES: [&str; 4] = ["memory", "readnone", "writeonly", "inaccessiblememonly"];

fn run(job: &mut Job) -> Result<(), String> {
    let is_variadic = |function: &Value| function.is_ordinary_callee() && function.fixed_parameters().is_some();
    let functions = Vec::from_iter(job.module.functions().into_iter().filter(is_variadic));
    let instructions = job.module.instructions();
    let reads = Vec::from_iter(instructions.iter().copied().filter(|it| it.opcode() == Some(Opcode::VA_ARG)));
    let style = if reads.is_empty() { BY_LOADS } else { BY_VA_ARG };
    let mut probes = vec![probe_text(style, "i64")];
    let types = reads.iter().map(|read| read.ty().without_names()).unique();
    probes.extend(types.map(|ty| probe_text(&BY_VA_ARG.replace("i64", &ty), &ty)));
    let layout = job.layout.clone();
    let passes_empty = instructions.iter().any(|call| passes_empty_type(&layout, *call));
    if !passes_empty
        && ((functions.is_empty() && reads.is_empty())
            || probe::are_right_after(job.module, "nothing", &probes, |_| Ok(()))?.iter().all(|is_right| *is_right))
    {
        return Ok(());
    }
    for read in reads {
        job.found(Outcome::Repaired, read, "the back end miscompiles `va_arg`");
        read_next(&layout, read);
    }
    for call in
        job.module.instructions().into_iter().filter(|call| call.callee().is_some_and(Value::is_ordinary_callee))
    {
        call.fixed_parameters().into_iter().for_each(|fixed| pack(&layout, call, fixed));
    }
    let pointer = job.module.parse_type("ptr")?;
    for &old in &functions {
        job.found(Outcome::Repaired, old, "the back end miscompiles variadic functions");
        let signature = [old.signature(), vec![pointer]].concat();
        let new = job.module.with_fixed_signature(old, signature[0], &signature[1..]);
        old.parameters().into_iter().zip(new.parameters()).for_each(|(from, to)| from.replace_uses(to));
        forget_memory_effects(new);
    }
    for call in job.module.instructions() {
        let (Some(name), arguments) = (call.called_intrinsic(), call.arguments()) else { continue };
        let start = match &*name {
            "va_start" => call.function().and_then(|function| function.parameters().pop()),
            "va_copy" => Some(Builder::before(call).load(pointer, arguments[1])),
            "va_end" => None,
            _ => continue,
        };
        if let Some(start) = start {
            Builder::before(call).store(start, arguments[0]);
        }
        call.erase();
    }
    // The old functions are deleted last, since LLVM caches annotations by address, and a new function there would
    // inherit them.
    functions.into_iter().for_each(Value::delete_if_unused);
    Ok(())
}

/// Whether a variadic call passes an empty argument. That takes no room in the list, but PTX cannot pass one, and a
/// stand-in would displace those after it.
fn passes_empty_type(layout: &Layout, call: Value) -> bool {
    let Some(fixed) = call.fixed_parameters() else { return false };
    let is_empty = |(index, argument): (usize, Value)| {
        let ty = call.by_value_type(index).unwrap_or(argument.ty());
        (ty.fields().is_some() || ty.length().is_some()) && layout.size(ty) == 0
    };
    call.arguments().into_iter().enumerate().skip(fixed).any(is_empty)
}

fn forget_memory_effects(holder: Value) {
    for attribute in MEMORY_ATTRIBUTES {
        holder.remove_attribute(attribute);
    }
}

fn read_next(layout: &Layout, read: Value) {
    let (builder, list, ty) = (Builder::before(read), read.operands()[0], read.ty());
    let (address, alignment) = (builder.load(ty.integer(64), list), i128::from(layout.alignment(ty)));
    let address = builder.with_constant(Opcode::ADD, address, alignment - 1);
    let address = builder.with_constant(Opcode::AND, address, -alignment);
    builder.store(builder.with_constant(Opcode::ADD, address, layout.size(ty)), list);
    read.replace_with(builder.load(ty, builder.cast(Opcode::INT_TO_PTR, address, ty.generic_pointer())));
}

fn pack(layout: &Layout, call: Value, fixed: usize) {
    let (builder, arguments) = (Builder::before(call), call.arguments());
    let value = |(index, argument)| {
        let copy = call.by_value_type(index).map(|ty| builder.load(ty, argument));
        copy.inspect(|copy| copy.set_access(1, false)).unwrap_or(argument)
    };
    let values = Vec::from_iter(arguments.iter().copied().enumerate().skip(fixed).map(value));
    // The last field keeps the struct from being empty.
    let fields = Vec::from_iter(values.iter().map(|value| value.ty()).chain([call.ty().integer(8)]));
    let (ty, function) = (call.ty().structure(&fields), call.function().expect("a call is in a function"));
    let buffer = Builder::before(function.instructions()[0]).alloca(ty);
    for (index, value) in values.into_iter().enumerate() {
        builder.store(value, builder.offset(buffer, layout.offset(ty, index)));
    }
    let new = call.call_with_list(&arguments[..fixed], buffer);
    forget_memory_effects(new);
    call.replace_with(new);
}
