//! Folds `__nvvm_reflect`, by which libdevice asks about the target and the precision that is wanted.

use super::provenance;
use crate::languages::Sm;
use crate::rewriting::dialect::Author;
use crate::rewriting::llvm::{LoadedModule, Value};
use std::cell::LazyCell;

/// The module flags that choose libdevice's precision.
pub const FLAGS: [&str; 3] = ["nvvm-reflect-ftz", "nvvm-reflect-prec-sqrt", "nvvm-reflect-prec-div"];

/// Returns the value that the module gives each of the [`FLAGS`], or that flag's default.
pub fn precision(module: &LoadedModule) -> [u64; 3] {
    // LLVM's default makes `sqrtf` approximate. nvcc's makes it exact, and Triton counts on LLVM's.
    let defaults = [0, u64::from(provenance::of(module).author() != Author::Triton), 1];
    std::array::from_fn(|index| module.flag(FLAGS[index]).map_or(defaults[index], |value| value as u64))
}

/// Replaces each reflection call by its answer, and returns whether there was any. The last of the `given` answers
/// to a question beats the module's own.
pub fn fold(module: &LoadedModule, sm: Sm, given: &[(String, u32)]) -> bool {
    let precision = LazyCell::new(|| precision(module));
    let own_answer = |question: &str| match question {
        // The answer is the real target, which an old back end may not know.
        "__CUDA_ARCH" => Some(u64::from(sm.number) * 10),
        "__CUDA_FTZ" => Some(precision[0]),
        "__CUDA_PREC_SQRT" => Some(precision[1]),
        "__CUDA_PREC_DIV" => Some(precision[2]),
        _ => None,
    };
    let answer = |call: Value| {
        let question = question(call)?;
        let given = given.iter().rfind(|(name, _)| *name == question);
        given.map(|(_, value)| u64::from(*value)).or_else(|| own_answer(&question))
    };
    let functions = ["__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect"].map(|name| module.function(name));
    let calls =
        functions.into_iter().flatten().flat_map(Value::calls).filter(|call| call.ty().integer_bits().is_some());
    let answered: Vec<(Value, u64)> = calls.filter_map(|call| Some((call, answer(call)?))).collect();
    answered.iter().for_each(|(call, answer)| call.replace_with(call.ty().constant(*answer)));
    !answered.is_empty()
}

/// Returns the string that a reflection call asks about. It reaches the call through casts, or through a conversion
/// intrinsic in older libdevice.
fn question(call: Value) -> Option<String> {
    const STEP_LIMIT: usize = 8;
    let mut chain = std::iter::successors(Some(call), |value| value.operands().first().copied()).take(STEP_LIMIT);
    chain.find_map(Value::constant_string)
}
