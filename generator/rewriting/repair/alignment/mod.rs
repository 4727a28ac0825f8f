//! Alignments of parameters that the back end ignores, or that ptxas rejects because they are too large or disagree with
//! a call's prototype.

mod stated;

use super::byval;
use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::cache::Digest;
use crate::base::finding::{Outcome, Place};
use crate::languages::Space;
use crate::rewriting::llvm::{Builder, MOST_PARAMETER_ALIGNMENT, Type, Value};

pub const REPAIR: Repair = Repair {
    code: "parameter-alignment",
    summary: "A parameter is aligned to less than the IR states, to more than PTX allows, or otherwise than the prototype of an indirect call says",
    stages: &[Stage::Late],
    run: |job| {
        [stated::honour, limit_by_value, keep_under_aligned, agree_with_prototypes]
            .iter()
            .try_for_each(|step| step(job))
    },
};

const OVER_ALIGNED: &str = "declare void @callee(ptr byval(i32) align 256)
define void @probe(ptr byval(i32) align 256 %value) {
  call void @callee(ptr byval(i32) align 256 %value)
  ret void
}";

const UNDER_ALIGNED: &str = "define void @probe(ptr %callee, ptr %value) {
  call void %callee(ptr byval(i64) align 4 %value)
  ret void
}";

/// The arguments to probe. Each has its own probe, since a back end may crash on one and misalign the other.
const ARGUMENTS: [&str; 2] = ["{ i64, i64 } zeroinitializer", "ptr byval(i64) align 8 %value"];

const TAKES_ADDRESS: &str = "@holder = addrspace(1) global ptr @probe";

fn raises_prototypes(job: &Job, variables: &str) -> Result<bool, String> {
    let probes = ARGUMENTS.map(|argument| {
        let body = format!("call void %callee({argument})\nret void");
        format!("{variables}\ndefine internal void @probe(ptr %callee, ptr %value) {{\n{body}\n}}")
    });
    Ok(probe::compile(job.module, &probes)?.iter().flatten().any(|ptx| ptx.contains(".param .align 16 .b8 _")))
}

/// Limits `byval` alignments to what PTX allows, at both ends of a call. The callee copies the bytes to memory that has
/// the promised alignment.
fn limit_by_value(job: &mut Job) -> Result<(), String> {
    for (holder, index, ty) in byval::parameters(job.module) {
        let alignment = holder.parameter_alignment(index).unwrap_or(1).max(job.layout.alignment(ty));
        if alignment <= MOST_PARAMETER_ALIGNMENT
            || probe::compile(job.module, &[OVER_ALIGNED.to_owned()])?[0]
                .as_ref()
                .is_some_and(|ptx| !ptx.contains(".param .align 256"))
        {
            continue;
        }
        job.found(Outcome::Repaired, holder, format!("PTX cannot align a parameter to {alignment} bytes"));
        let size = job.layout.size(ty);
        holder.set_by_value_type(index, job.module.parse_type(&format!("[{size} x i8]"))?);
        holder.set_parameter_alignment(index, MOST_PARAMETER_ALIGNMENT);
        if let Some(&first) = holder.instructions().first() {
            let (builder, parameter) = (Builder::before(first), holder.parameters()[index]);
            let copy = builder.alloca(ty);
            copy.set_alignment(alignment as u32);
            parameter.replace_uses(copy);
            builder.copy_memory((copy, alignment as u32), (parameter, MOST_PARAMETER_ALIGNMENT as u32), size);
        }
    }
    Ok(())
}

/// Turns a `byval` type into bytes where the parameter is aligned to less than that type. Otherwise a back end may use
/// one alignment in an indirect call and the other in its prototype.
fn keep_under_aligned(job: &mut Job) -> Result<(), String> {
    let (kernels, mut parameters) = (job.module.kernels(), byval::parameters(job.module));
    parameters.retain(|(holder, index, ty)| {
        let is_less = |stated: u64| stated < job.layout.alignment(*ty);
        !kernels.contains(holder) && holder.parameter_alignment(*index).is_some_and(is_less)
    });
    let Some(&(call, ..)) = parameters.iter().find(|(holder, ..)| holder.is_indirect_call()) else { return Ok(()) };
    let disagrees = |ptx: &String| ptx.contains(".align 4 .b8 _") != ptx.contains(".align 4 .b8 param0");
    if probe::compile(job.module, &[UNDER_ALIGNED.to_owned()])?[0].as_ref().is_some_and(disagrees) {
        job.found(Outcome::Repaired, call, "the back end gives this call a prototype with other alignments");
        for (holder, index, ty) in parameters {
            holder.set_by_value_type(index, job.module.parse_type(&format!("[{} x i8]", job.layout.size(ty)))?);
        }
    }
    Ok(())
}

/// Stops the back end from misaligning the prototypes of indirect calls.
///
/// A back end raises the alignments of an internal function's own parameters, and by mistake those in the prototypes
/// that the function calls through. It does neither if the function is exported, or from LLVM 16 if its address is
/// taken.
fn agree_with_prototypes(job: &mut Job) -> Result<(), String> {
    let mut suffix = None;
    for function in job.module.definitions().into_iter().filter(|function| function.is_internal()) {
        let Some(call) = function.instructions().into_iter().find(|call| passes_bytes_indirectly(*call)) else {
            continue;
        };
        let place = Place::of(call);
        if raises_prototypes(job, TAKES_ADDRESS)? {
            // Another module may have an internal function of the same name.
            let suffix = suffix.get_or_insert_with(|| Digest::of_bytes(&job.module.to_bitcode()).hex());
            function.set_name(&format!("{}_{}", function.name(), &suffix[..8]));
            function.export();
        } else if !function.is_address_taken() && raises_prototypes(job, "")? {
            // The back end writes no variable with this prefix.
            let holder = job.module.declare_variable("nvvm.address_taken", function.ty(), Space::Global.number());
            holder.set_initialiser(function);
            holder.internalise();
        } else {
            continue;
        }
        job.found_at(Outcome::Repaired, place, "the back end gives this call a prototype with other alignments");
    }
    Ok(())
}

fn passes_bytes_indirectly(call: Value) -> bool {
    let is_bytes = |ty: &Type| ty.fields().is_some() || ty.element().is_some() || ty.integer_bits() > Some(64);
    call.is_indirect_call()
        && (call.signature().iter().any(is_bytes)
            || (0..call.arguments().len()).any(|at| call.by_value_type(at).is_some()))
}
