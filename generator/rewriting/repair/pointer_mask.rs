//! `llvm.ptrmask` on a generic pointer, on which a back end crashes as it infers the pointer's address space.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Opcode};

pub const REPAIR: Repair =
    Repair { code: "pointer-mask", summary: "`llvm.ptrmask` crashes the back end", stages: &[Stage::Late], run };

const MASKED_PARAMETER: &str = "declare ptr @llvm.ptrmask.p0.i64(ptr, i64)
define ptx_kernel void @probe(ptr %base, i64 %offset) {
  %inner = getelementptr i8, ptr %base, i64 %offset
  %aligned = call ptr @llvm.ptrmask.p0.i64(ptr %inner, i64 -16)
  %next = getelementptr i8, ptr %aligned, i64 8
  %value = load i32, ptr %next
  store i32 %value, ptr %aligned
  ret void
}";

fn run(job: &mut Job) -> Result<(), String> {
    let masks = job.module.functions().into_iter().filter(|function| function.name().starts_with("llvm.ptrmask."));
    for call in masks.flat_map(|mask| mask.calls()).filter(|call| call.ty().scalar().address_space() == Some(0)) {
        if probe::is_right(job.module, MASKED_PARAMETER)? {
            break;
        }
        // The crash needs a pointer whose space the back end can infer, which only compiling the function would tell.
        job.found(Outcome::Precaution, call, "the back end may crash on `llvm.ptrmask`");
        let (builder, [pointer, mask]) = (Builder::before(call), [0, 1].map(|index| call.arguments()[index]));
        let word = call.ty().integer(64);
        let integer = call.ty().lanes().map_or(word, |lanes| word.vector(lanes));
        let address = builder.cast(Opcode::PTR_TO_INT, pointer, integer);
        let resize = if mask.ty().scalar().integer_bits() < Some(64) { Opcode::ZEXT } else { Opcode::TRUNC };
        let masked = builder.binary(Opcode::AND, address, builder.cast(resize, mask, integer));
        // An offset from the pointer keeps its provenance, and lets the back end infer its space.
        call.replace_with(builder.offset_by(pointer, builder.binary(Opcode::SUB, masked, address)));
    }
    Ok(())
}
