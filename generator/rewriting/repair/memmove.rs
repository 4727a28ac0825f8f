//! A `memmove` that the back end turns into a loop. It drops or garbles one whose pointers lie in different spaces.

use super::access::COPY_LOOP_BYTES;
use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Opcode, Value};

pub const REPAIR: Repair = Repair {
    code: "wrong-memmove",
    summary: "A long `memmove`, or one of a run-time length, is dropped or writes elsewhere",
    stages: &[Stage::Late],
    run,
};

const INTO_SHARED: &str = "@tile = addrspace(3) global [8 x i8] undef
declare void @llvm.memmove.p3.p0.i64(ptr addrspace(3), ptr, i64, i1)
define void @probe(ptr %from, i64 %any) {
  %length = and i64 %any, 7
  call void @llvm.memmove.p3.p0.i64(ptr addrspace(3) @tile, ptr %from, i64 %length, i1 false)
  ret void
}";

fn becomes_loop(call: &Value) -> bool {
    call.called_intrinsic().is_some_and(|name| name == "memmove")
        && call.arguments()[2].constant_integer().is_none_or(|length| length as u64 >= COPY_LOOP_BYTES)
}

/// Writes a body that moves `%c` bytes from `%b` to `%a`, in the direction that is safe if the two overlap.
fn byte_loop(volatile: &str) -> String {
    format!(
        "%is.upwards = icmp ult ptr %b, %a
         %last = add i64 %c, -1
         %first = select i1 %is.upwards, i64 %last, i64 0
         %step = select i1 %is.upwards, i64 -1, i64 1
         %is.empty = icmp eq i64 %c, 0
         br i1 %is.empty, label %done, label %move
         move:
         %offset = phi i64 [ %first, %entry ], [ %next, %move ]
         %from = getelementptr i8, ptr %b, i64 %offset
         %to = getelementptr i8, ptr %a, i64 %offset
         %byte = load {volatile} i8, ptr %from
         store {volatile} i8 %byte, ptr %to
         %next = add i64 %offset, %step
         %is.inside = icmp ult i64 %next, %c
         br i1 %is.inside, label %move, label %done
         done:
         ret void"
    )
}

/// Replaces each long `memmove` by a loop. One with two generic pointers is no safer, since the back end may go on to
/// infer the space of just one.
fn run(job: &mut Job) -> Result<(), String> {
    let calls = Vec::from_iter(job.module.instructions().into_iter().filter(becomes_loop));
    if calls.is_empty() || probe::is_right(job.module, INTO_SHARED)? {
        return Ok(());
    }
    for call in calls {
        let [to, from, length, is_volatile] = call.arguments()[..] else { continue };
        let outcome = if to.ty() == from.ty() { Outcome::Precaution } else { Outcome::Repaired };
        job.found(outcome, call, "the back end miscompiles a `memmove` between address spaces");
        let builder = Builder::before(call);
        let [to, from] = [to, from].map(|it| builder.cast(Opcode::ADDR_SPACE_CAST, it, it.ty().generic_pointer()));
        let body = byte_loop(if is_volatile.is_zero() { "" } else { "volatile" });
        job.replace(call, &[to, from, builder.resize(length, 64)], &body)?;
    }
    Ok(())
}
