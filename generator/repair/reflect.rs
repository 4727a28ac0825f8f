//! Folds `__nvvm_reflect("__CUDA_ARCH")` to the true target, which an old back end may not know.

use crate::llvm::{Module, Value};
use crate::spec::Sm;

/// Says whether it found any.
pub fn fold(module: &Module, sm: Sm) -> bool {
    let functions = ["__nvvm_reflect", "__nvvm_reflect_ocl", "llvm.nvvm.reflect"].map(|name| module.function(name));
    let calls = functions.into_iter().flatten().flat_map(Value::calls);
    let asking: Vec<Value> = calls.filter(|call| question(*call).as_deref() == Some("__CUDA_ARCH")).collect();
    asking.iter().for_each(|call| call.fold_to(u64::from(sm.number) * 10));
    !asking.is_empty()
}

/// The string reaches the call through casts, or through a conversion intrinsic in older libdevice.
fn question(call: Value) -> Option<String> {
    const STEP_LIMIT: usize = 8;
    let mut chain = std::iter::successors(Some(call), |value| value.operands().first().copied()).take(STEP_LIMIT);
    chain.find_map(Value::constant_string)
}
