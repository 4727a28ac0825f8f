//! Reads a function's denormal mode, in each spelling that LLVM has had for it.

use crate::rewriting::llvm::Value;

/// The keys that choose how `float` subnormals are treated, in order of precedence.
pub const FLUSH_KEYS: [&str; 3] = ["denormal-fp-math-f32", "nvptx-f32ftz", "denormal-fp-math"];

const ENVIRONMENT: &str = "denormal_fpenv";

/// The types whose subnormals a function may flush to zero.
#[derive(Clone, Copy)]
pub struct Flushing {
    pub float: bool,
    pub other_types: bool,
}

impl Flushing {
    pub fn of(function: Value) -> Self {
        let flushes = |mode: &str| mode == "true" || mode.contains("preserve") || mode.contains("positive");
        if let Some(modes) = environment(function) {
            let (general, float) = modes.split_once("float:").unwrap_or((&modes, &modes));
            return Self { float: flushes(float), other_types: flushes(general) };
        }
        let float = FLUSH_KEYS.into_iter().find_map(|key| function.string_attribute(key));
        let general = function.string_attribute("denormal-fp-math");
        Self { float: float.as_deref().is_some_and(flushes), other_types: general.as_deref().is_some_and(flushes) }
    }
}

/// The function's `denormal_fpenv(…)` as IR spells it. LLVM 23 has it in place of the string attributes.
pub fn environment(function: Value) -> Option<String> {
    let keywords = function.has_attribute(ENVIRONMENT).then(|| function.attribute_keywords())?;
    keywords.into_iter().find(|keyword| keyword.starts_with(ENVIRONMENT))
}
