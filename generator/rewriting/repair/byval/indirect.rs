//! Passes the `byval` arguments of indirect calls as plain values, since a back end crashes on them.

use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Type, Value};
use crate::rewriting::repair::support::job::Job;
use crate::rewriting::repair::support::probe;
use itertools::Itertools;

const INDIRECT_CALL: &str = "define void @probe(ptr %callee, ptr %value) {
  call void %callee(ptr byval(i64) align 8 %value)
  ret void
}";

/// Rewrites the indirect calls, every function that they could reach, and the direct calls of those functions.
pub fn pass_as_values(job: &mut Job) -> Result<(), String> {
    let holders = super::parameters(job.module).into_iter().map(|(holder, ..)| holder).dedup().collect_vec();
    let Some(&first) = holders.iter().find(|holder| holder.is_indirect_call()) else { return Ok(()) };
    if probe::compile(job.module, &[INDIRECT_CALL.to_owned()])?[0].is_some() {
        return Ok(());
    }
    job.found(Outcome::Repaired, first, "the back end crashes on a `byval` argument of an indirect call");
    let kernels = job.module.kernels();
    let is_reachable = |function: Value| function.is_address_taken() && !kernels.contains(&function);
    let changes = |holder: &Value| holder.is_indirect_call() || is_reachable(holder.callee().unwrap_or(*holder));
    let (functions, calls): (Vec<_>, Vec<_>) = holders.into_iter().filter(changes).partition(|it| it.is_function());
    calls.into_iter().try_for_each(|call| load_arguments(job, call))?;
    functions.iter().try_for_each(|function| store_parameters(job, *function))?;
    // The old functions are deleted last, since LLVM caches annotations by address, and a new function there would
    // inherit them.
    functions.into_iter().for_each(Value::delete_if_unused);
    Ok(())
}

/// Returns, for each `byval` parameter, the type that holds its bytes and the alignment of its pointer.
fn carriers<'c>(job: &Job<'_, 'c>, holder: Value<'c>) -> Result<Vec<Option<(Type<'c>, u32)>>, String> {
    let carrier = |index: usize, ty: Type| {
        let alignment = holder.parameter_alignment(index).unwrap_or(job.layout.alignment(ty));
        Ok((job.layout.integer_array_like(ty, job.module)?, alignment as u32))
    };
    let positions = 0..holder.signature().len() - 1;
    positions.map(|index| holder.by_value_type(index).map(|ty| carrier(index, ty)).transpose()).collect()
}

fn load_arguments<'c>(job: &Job<'_, 'c>, call: Value<'c>) -> Result<(), String> {
    let mut arguments = call.arguments();
    for (argument, carrier) in arguments.iter_mut().zip(carriers(job, call)?) {
        if let Some((ty, alignment)) = carrier {
            *argument = Builder::before(call).load(ty, *argument);
            argument.set_alignment(alignment);
        }
    }
    call.replace_with(call.call_with_types(call.ty(), &arguments));
    Ok(())
}

fn store_parameters<'c>(job: &Job<'_, 'c>, old: Value<'c>) -> Result<(), String> {
    let (signature, carriers) = (old.signature(), carriers(job, old)?);
    let types = signature[1..].iter().zip(&carriers).map(|(ty, carrier)| carrier.map_or(*ty, |(ty, _)| ty));
    let new = job.module.with_signature(old, signature[0], &types.collect_vec());
    let Some(&first) = new.instructions().first() else { return Ok(()) };
    for (from, to, carrier) in itertools::izip!(old.parameters(), new.parameters(), carriers) {
        let copy = carrier.map(|(ty, alignment)| {
            let copy = Builder::before(first).alloca(ty);
            copy.set_alignment(alignment.max(job.layout.alignment(ty) as u32));
            Builder::before(first).store(to, copy);
            copy
        });
        from.replace_uses(copy.unwrap_or(to));
    }
    Ok(())
}
