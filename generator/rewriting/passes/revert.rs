//! The actions of reverts that change the module itself.

use crate::languages::ir::{self, ItemKind, Kind, Token, escape};
use crate::rewriting::llvm::{LoadedModule, Value};
use crate::shims::spec::definable_name;

const OVERRIDE_PREFIX: &str = "ptxshim.override.";

/// Gives each function its new name, and says whether the module had any of them.
pub fn rename(module: &LoadedModule, names: &[(String, String)]) -> bool {
    let mut has_any = false;
    for (old, new) in names {
        if let Some(function) = module.function(old) {
            function.set_name(new);
            has_any = true;
        }
    }
    has_any
}

/// Adds function attributes to every definition.
pub fn add_attributes(module: &LoadedModule, text: &str) -> Result<(), String> {
    let attributes = module.attributes(text)?;
    module.definitions().into_iter().for_each(|function| function.add_attributes(&attributes));
    Ok(())
}

/// Puts the functions that `text` defines in the place of those with the same names, and returns whether there were
/// any.
pub fn apply_override(module: &LoadedModule, text: &str) -> Result<bool, String> {
    let names = ir::function_names(text, ItemKind::Definition);
    if names.is_empty() {
        return Err("it defines no function".to_owned());
    }
    if !names.iter().any(|name| module.function(name).is_some()) {
        return Ok(false);
    }
    let stand_in = |name: &str| format!("{OVERRIDE_PREFIX}{name}");
    let rename = |token: Token| {
        let is_overridden = token.kind == Kind::Global && names.contains(&token.name());
        is_overridden.then(|| format!("@\"{}\"", escape(stand_in(&token.name()))))
    };
    module.link("override", ir::replace_tokens(text, rename).as_bytes())?;
    for name in &names {
        let Some(new) = module.function(&stand_in(name)) else { continue };
        let old = module.function(name);
        let is_exported = old.is_some_and(|old| !old.is_declaration() && !old.is_internal());
        if let Some(old) = old {
            if old.signature() != new.signature() {
                return Err(format!("it defines `{name}` with other types than the module has"));
            }
            old.replace_uses(new);
            old.delete_if_unused();
        }
        new.set_name(&definable_name(name));
        if !is_exported {
            Value::make_internal(new);
        }
    }
    Ok(true)
}
