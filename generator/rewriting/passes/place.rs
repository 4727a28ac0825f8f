//! Finds an instruction's place in the user's code, even after inlining.

use crate::base::finding::Place;
use crate::rewriting::llvm::{LoadedModule, Value};

/// The call attribute that records the calling function, which inlining would lose.
pub const CALLER_TAG: &str = "ptxshim-caller";

/// The metadata that records the function of an instruction other than a call.
const FUNCTION_METADATA: &str = "ptxshim.function";

impl Place {
    /// Returns the place of an instruction or a function.
    pub fn of(value: Value) -> Self {
        let remembered = value.call_attribute(CALLER_TAG).or_else(|| value.metadata_text(FUNCTION_METADATA));
        Self {
            function: remembered.unwrap_or_else(|| value.function().unwrap_or(value).name()),
            line: value.source_line(),
        }
    }
}

/// Lets the chosen instructions keep their place when their function is inlined.
pub fn remember_functions(module: &LoadedModule, is_chosen: impl Fn(Value) -> bool) {
    for function in module.functions().into_iter().filter(|function| !function.users().is_empty()) {
        let chosen = function
            .instructions()
            .into_iter()
            .filter(|found| is_chosen(*found) && found.metadata_text(FUNCTION_METADATA).is_none());
        chosen.for_each(|instruction| instruction.set_metadata_text(FUNCTION_METADATA, Some(&function.name())));
    }
}

pub fn forget_functions(module: &LoadedModule) {
    module.instructions().into_iter().for_each(|instruction| instruction.set_metadata_text(FUNCTION_METADATA, None));
}
