//! Honours a parameter's `alignstack`, or the `align` annotation that it replaced. Where a back end ignores those, the
//! parameter becomes `byval` with that alignment, which declares the same bytes in the PTX.

use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Type, Value};
use crate::rewriting::repair::support::job::Job;
use crate::rewriting::repair::support::probe;
use std::collections::HashMap;

const BY_ITSELF: &str = "define ptx_kernel void @probe({ i32, i32 } alignstack(16) %pair) {\nret void\n}";
const COPIED_TO_KERNEL: &str =
    "define ptx_kernel void @probe(ptr byval({ i32, i32 }) alignstack(16) %pair) {\nret void\n}";
const COPIED_IN_CALL: &str = "define void @probe(ptr byval({ i32, i32 }) alignstack(16) %pair) {\nret void\n}";

/// A parameter or an argument that must be aligned to more than its type.
struct Raised<'c> {
    index: usize,
    ty: Type<'c>,
    alignment: u64,
}

pub fn honour(job: &mut Job) -> Result<(), String> {
    // An annotation holds the position in its upper half, with the result at 0, and the alignment in its lower half.
    let annotations = job.module.annotations().into_iter().filter(|(_, key, _)| key == "align");
    let annotated: HashMap<_, _> =
        annotations.map(|(function, _, packed)| ((function, packed as usize >> 16), packed as u64 & 0xffff)).collect();
    let (kernels, mut replaced) = (job.module.kernels(), Vec::new());
    let follows_convention = |callee: Value| !callee.is_inline_assembly() && !callee.is_intrinsic();
    let calls = job.module.instructions().into_iter().filter(|call| call.callee().is_some_and(follows_convention));
    // Calls come first, since they read the alignments from the functions as those were written.
    for holder in calls.chain(job.module.functions()) {
        let function = holder.callee().unwrap_or(holder);
        let mut raised = Vec::new();
        for (index, passed) in holder.signature().into_iter().skip(1).enumerate() {
            let of_function = || function.is_function().then(|| function.integer_attribute(index + 1, "alignstack"))?;
            let stated = holder.integer_attribute(index + 1, "alignstack").or_else(of_function);
            let Some(alignment) = stated.or(annotated.get(&(function, index + 1)).copied()) else { continue };
            let copied = holder.by_value_type(index);
            let ty = copied.unwrap_or(passed);
            let declared = job.layout.alignment(ty).max(copied.and(holder.parameter_alignment(index)).unwrap_or(1));
            let is_bytes = copied.is_some() || ty.fields().is_some() || ty.element().is_some();
            let probe = match (copied, kernels.contains(&holder)) {
                (None, _) => BY_ITSELF,
                (Some(_), true) => COPIED_TO_KERNEL,
                (Some(_), false) => COPIED_IN_CALL,
            };
            if is_bytes && alignment > declared && !probe::emits(job.module, probe.to_owned(), ".align 16")? {
                raised.push(Raised { index, ty, alignment });
            }
        }
        if let Some(Raised { alignment, .. }) = raised.first() {
            let cause = format!("the back end ignores that a parameter is aligned to {alignment} bytes");
            job.found(Outcome::Repaired, holder, cause);
            let new = if holder.is_function() {
                take_pointers(job, holder, &raised)
            } else {
                pass_pointers(job, holder, &raised)
            };
            for Raised { index, ty, alignment } in raised {
                new.set_by_value_type(index, ty);
                new.set_parameter_alignment(index, alignment);
            }
            replaced.extend((new != holder && holder.is_function()).then_some(holder));
        }
    }
    // The old functions are deleted last, since LLVM caches annotations by address, and a new function there would
    // inherit them.
    replaced.into_iter().for_each(Value::delete_if_unused);
    Ok(())
}

/// Replaces a call by one that passes a pointer to a well-aligned copy of each raised argument.
fn pass_pointers<'c>(job: &Job<'_, 'c>, call: Value<'c>, raised: &[Raised<'c>]) -> Value<'c> {
    let (builder, mut arguments) = (Builder::before(call), call.arguments());
    let first = call.function().expect("a call is in a function").instructions()[0];
    for Raised { index, ty, alignment } in raised {
        let copy = Builder::before(first).alloca(*ty);
        copy.set_alignment(*alignment as u32);
        if call.by_value_type(*index).is_some() {
            let source = (arguments[*index], call.parameter_alignment(*index).unwrap_or(1) as u32);
            builder.copy_memory((copy, *alignment as u32), source, job.layout.size(*ty));
        } else {
            builder.store(arguments[*index], copy);
        }
        arguments[*index] = copy;
    }
    let new = call.call_with_types(call.ty(), &arguments);
    call.replace_with(new);
    new
}

/// Replaces a function by one that takes each raised parameter through a pointer.
fn take_pointers<'c>(job: &Job<'_, 'c>, old: Value<'c>, raised: &[Raised<'c>]) -> Value<'c> {
    let mut signature = old.signature();
    for Raised { index, ty, .. } in raised.iter().filter(|raised| old.by_value_type(raised.index).is_none()) {
        signature[index + 1] = ty.generic_pointer();
    }
    if signature == old.signature() {
        return old;
    }
    let new = job.module.with_signature(old, signature[0], &signature[1..]);
    if let Some(&first) = new.instructions().first() {
        for (from, to) in old.parameters().into_iter().zip(new.parameters()) {
            from.replace_uses(if from.ty() == to.ty() { to } else { Builder::before(first).load(from.ty(), to) });
        }
    }
    new
}
