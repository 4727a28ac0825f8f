//! Inlines the functions that ptxshim links into a module.

use crate::rewriting::llvm::{LoadedModule, Value};

pub const UNSAFE_MATH: &str = "unsafe-fp-math";

/// Inlines every `alwaysinline` function. Up to LLVM 21 that clears the caller's fast-math attribute when the callee
/// lacks it, so the attribute is put back.
pub fn inline_helpers(module: &LoadedModule) -> Result<(), String> {
    let is_unsafe = |function: &Value| function.string_attribute(UNSAFE_MATH).as_deref() == Some("true");
    let names: Vec<String> = module.functions().into_iter().filter(is_unsafe).map(Value::name).collect();
    module.run_passes("always-inline")?;
    for function in names.iter().filter_map(|name| module.function(name)) {
        function.add_attributes(&module.attributes(&format!("\"{UNSAFE_MATH}\"=\"true\""))?);
    }
    Ok(())
}
