//! Finds an instruction's place in the user's code, even after inlining.

use crate::finding::Place;
use crate::llvm::{LoadedModule, Value};

/// Records a call's function, which inlining would lose.
pub const CALLER_TAG: &str = "ptxshim-caller";

/// The same for any other instruction, as metadata.
const FUNCTION_NOTE: &str = "ptxshim.function";

impl Place {
    /// Of an instruction or a function.
    pub fn of(value: Value) -> Self {
        let remembered = value.tag(CALLER_TAG).or_else(|| value.note(FUNCTION_NOTE));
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
            .filter(|found| is_chosen(*found) && found.note(FUNCTION_NOTE).is_none());
        chosen.for_each(|instruction| instruction.set_note(FUNCTION_NOTE, Some(&function.name())));
    }
}

pub fn forget_functions(module: &LoadedModule) {
    module.instructions().into_iter().for_each(|instruction| instruction.set_note(FUNCTION_NOTE, None));
}
