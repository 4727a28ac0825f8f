//! Loads that a back end moves, misaligns, or sends through a cache that other threads' stores do not reach.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::{pointer, probe};
use crate::base::finding::Outcome;
use crate::rewriting::conservative;
use crate::rewriting::llvm::{Builder, Layout, Opcode, Value};

pub const REPAIR: Repair = Repair {
    code: "wrong-load",
    summary: "A large load is put off until its store, a vector load ignores its alignment, or a volatile or atomic one is not coherent",
    stages: &[Stage::Late],
    run,
};

/// The size in bytes from which a back end may turn a load whose only use is a store into a copy loop at the store.
pub const COPY_LOOP_BYTES: u64 = 128;

const LARGE_SWAP: &str = "define ptx_kernel void @probe(ptr %left, ptr %right) {
  %a = load [16 x i64], ptr %left
  %b = load [16 x i64], ptr %right
  store [16 x i64] %b, ptr %left
  store [16 x i64] %a, ptr %right
  ret void
}";

fn run(job: &mut Job) -> Result<(), String> {
    for kernel in job.module.kernels() {
        keep_coherent(job, kernel)?;
    }
    let layout = job.layout.clone();
    let is_plain_load = |load: &Value| load.opcode() == Some(Opcode::LOAD) && !load.is_atomic();
    for load in job.module.instructions().into_iter().filter(is_plain_load) {
        let Some(cause) = fault(job, &layout, load)? else { continue };
        if let Some(pieces) = conservative::load_in_pieces(&layout, load) {
            job.found(Outcome::Repaired, load, cause);
            load.replace_with(pieces);
        } else if let [store] = load.users()[..]
            && store.opcode() == Some(Opcode::STORE)
            && !load.is_volatile()
            && !store.is_volatile()
        {
            job.found(Outcome::Repaired, load, cause);
            copy_through_stack(&layout, load, store);
        }
    }
    Ok(())
}

/// Replaces a load and its store by two copies through the stack. This suits a value with too many scalars to hold in
/// registers.
fn copy_through_stack(layout: &Layout, load: Value, store: Value) {
    let (ty, function) = (load.ty(), load.function().expect("a load is in a function"));
    let buffer = (Builder::before(function.instructions()[0]).alloca(ty), layout.alignment(ty) as u32);
    let size = layout.stored_size(ty);
    Builder::before(load).copy_memory(buffer, (load.operands()[0], load.access_alignment()), size);
    Builder::before(store).copy_memory((store.operands()[1], store.access_alignment()), buffer, size);
    store.erase();
    load.erase();
}

fn fault(job: &Job, layout: &Layout, load: Value) -> Result<Option<String>, String> {
    let (ty, alignment) = (load.ty(), load.access_alignment());
    let size = layout.stored_size(ty);
    if size >= COPY_LOOP_BYTES && matches!(load.users()[..], [user] if user.opcode() == Some(Opcode::STORE)) {
        let cause = format!("the back end reads `{}` only when it stores it", ty.short_name());
        return Ok((!probe::is_right(job.module, LARGE_SWAP)?).then_some(cause));
    }
    let has_whole_bytes = ty.lanes().and(ty.element()).is_some_and(|lane| layout.bits(lane).is_multiple_of(8));
    if !has_whole_bytes || size >= COPY_LOOP_BYTES || u64::from(alignment) >= size.min(16) {
        return Ok(None);
    }
    let copy = format!("%value = load {ty}, ptr %from, align {alignment}\nstore {ty} %value, ptr %to\nret void");
    let is_right =
        probe::is_right(job.module, &format!("define ptx_kernel void @probe(ptr %from, ptr %to) {{\n{copy}\n}}"))?;
    Ok((!is_right).then(|| format!("the back end miscompiles a load of `{ty}` that is aligned to {alignment}")))
}

/// Keeps atomic and volatile loads from becoming `ld.global.nc`, which a back end uses for a parameter that is
/// `noalias` and only read.
fn keep_coherent(job: &mut Job, kernel: Value) -> Result<(), String> {
    let read_only = kernel.params_with("readonly");
    for index in kernel.params_with("noalias").into_iter().filter(|index| read_only.contains(index)) {
        let users = pointer::final_users(kernel.parameters()[index]);
        for load in users.into_iter().filter(|user| user.opcode() == Some(Opcode::LOAD)) {
            let (kind, ordering) = match (load.is_atomic(), load.is_volatile()) {
                (true, _) => ("atomic", "monotonic"),
                (_, true) => ("volatile", ""),
                _ => continue,
            };
            let text = format!(
                "define ptx_kernel void @probe(ptr addrspace(1) noalias readonly %from, ptr %to) {{
                   %value = load {kind} i32, ptr addrspace(1) %from {ordering}, align 4
                   store i32 %value, ptr %to
                   ret void
                 }}"
            );
            if probe::compile(job.module, &[text])?[0].as_ref().is_none_or(|ptx| ptx.contains("ld.global.nc")) {
                kernel.remove_parameter_attribute(index, "noalias");
                job.found(Outcome::Repaired, load, format!("the back end makes this {kind} load non-coherent"));
            }
        }
    }
    Ok(())
}
