//! A short copy or fill in a function that asks for small code. An old back end calls the C library for it.

use super::access::COPY_LOOP_BYTES;
use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::rewriting::llvm::Value;

pub const REPAIR: Repair = Repair {
    code: "small-code-copy",
    summary: "Under `optsize` or `minsize`, a short `memcpy`, `memmove` or `memset` aborts the back end",
    stages: &[Stage::Late],
    run,
};

const REQUESTS: [&str; 2] = ["optsize", "minsize"];

/// The length in bytes from which a copy is sure to become a library call. The back end writes out up to four stores of
/// a word.
const ALWAYS_TOO_LONG: u64 = 33;

const FILL: &str = "declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
define void @probe(ptr %to) optsize {
  call void @llvm.memset.p0.i64(ptr %to, i8 1, i64 48, i1 false)
  ret void
}";

/// Returns the length of a short `memcpy`, `memmove` or `memset`. A longer one, or one of a run-time length, becomes a
/// loop and gives `None`.
fn short_length(call: Value) -> Option<u64> {
    call.called_intrinsic().filter(|name| ["memcpy", "memmove", "memset"].contains(&name.as_str()))?;
    call.arguments()[2].constant_integer().map(|length| length as u64).filter(|length| *length < COPY_LOOP_BYTES)
}

fn run(job: &mut Job) -> Result<(), String> {
    for function in job.module.definitions().into_iter().filter(|it| REQUESTS.iter().any(|name| it.has_attribute(name)))
    {
        let calls = function.instructions().into_iter().filter_map(|call| Some((call, short_length(call)?)));
        let Some((call, length)) = calls.max_by_key(|(_, length)| *length) else { continue };
        if probe::is_right(job.module, FILL)? {
            break;
        }
        let outcome = if length >= ALWAYS_TOO_LONG { Outcome::Repaired } else { Outcome::Precaution };
        job.found(outcome, call, "for small code the back end calls the C library, which a GPU lacks, to copy or fill");
        REQUESTS.iter().for_each(|name| _ = function.remove_attribute(name));
    }
    Ok(())
}
