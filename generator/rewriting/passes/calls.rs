//! Lists and redirects a module's calls of shims and NVVM intrinsics.

use super::place::CALLER_TAG;
use crate::base::finding::Place;
use crate::execution::eval::Number;
use crate::languages::{HIDING_PREFIX, SYMBOL_PREFIX, ir};
use crate::rewriting::llvm::{LoadedModule, Origin, Value};
use crate::shims::spec::{Call, Effects};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

const INTRINSIC_PREFIX: &str = "llvm.nvvm.";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CallSite {
    pub callee: String,
    /// The call's signature and constants, or `None` if it passes a type that no shim or intrinsic has.
    pub call: Option<Call>,
    /// Whether this LLVM knows the name as an intrinsic.
    pub is_known: bool,
    pub is_hidden: bool,
    /// Whether an argument is a constant NaN.
    pub takes_nan: bool,
    /// The positions of the arguments that this LLVM requires to be constants.
    pub immediates: Vec<usize>,
    /// The origin of each pointer argument of a shim, by position.
    pub origins: Vec<Option<Origin>>,
    pub place: Place,
}

impl CallSite {
    pub fn is_shim(&self) -> bool {
        self.callee.starts_with(SYMBOL_PREFIX)
    }
}

/// Returns the declared shims and NVVM intrinsics, each with its name as it was before any hiding.
fn declared<'c>(module: &LoadedModule<'c>) -> Vec<(String, Value<'c>)> {
    let named = module.functions().into_iter().filter(|function| function.is_declaration());
    let named = named.map(|function| (function.name().trim_start_matches(HIDING_PREFIX).to_owned(), function));
    // A name such as `ptxshim_x.y` is a marker inside a shim's lowering, and no shim.
    named
        .filter(|(name, _)| {
            name.starts_with(INTRINSIC_PREFIX) || (name.starts_with(SYMBOL_PREFIX) && !name.contains('.'))
        })
        .collect()
}

fn signature(name: &str, call: Value) -> Option<Call> {
    let arguments =
        call.arguments().into_iter().map(|argument| Some((argument.ty().to_ir_type()?, argument.constant_integer())));
    Some(Call { name: name.to_owned(), returns: call.ty().to_ir_type()?, arguments: arguments.collect::<Option<_>>()? })
}

fn is_nan(value: Value) -> bool {
    let ty = value.is_constant().then(|| value.ty().to_ir_type()).flatten();
    let Some(ir::Type::Float(format)) = ty else { return false };
    let parsed = ir::Parser::new(&value.constant_text()).operand(ir::Type::Float(format)).map(|operand| operand.value);
    matches!(parsed, Ok(ir::Value::Float(bits)) if Number { format, bits: bits as u64 }.is_nan())
}

pub fn list(module: &LoadedModule) -> Vec<CallSite> {
    let (mut sites, kernels) = (Vec::new(), module.kernels());
    for (name, function) in declared(module) {
        let (is_hidden, immediates) = (function.name() != name, function.params_with("immarg"));
        for call in function.calls() {
            let arguments = call.arguments();
            let is_traced =
                |argument: &Value| name.starts_with(SYMBOL_PREFIX) && argument.ty().address_space().is_some();
            sites.push(CallSite {
                callee: name.clone(),
                call: signature(&name, call),
                is_known: function.is_intrinsic(),
                is_hidden,
                takes_nan: arguments.iter().any(|argument| is_nan(*argument)),
                immediates: immediates.clone(),
                origins: arguments
                    .iter()
                    .map(|argument| is_traced(argument).then(|| Origin::of(*argument, module, &kernels)))
                    .collect(),
                place: Place::of(call),
            });
        }
    }
    sites
}

/// A declaration as one LLVM sees it after parsing.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Declaration {
    pub is_known: bool,
    pub effects: Effects,
    /// The positions of the arguments that must be constants.
    pub immediates: Vec<usize>,
}

/// Describes the declaration of `name`, or returns `None` if parsing upgraded it away.
pub fn declaration(module: &LoadedModule, name: &str) -> Option<Declaration> {
    let function = module.function(name)?;
    Some(Declaration {
        is_known: function.is_intrinsic(),
        effects: Effects::from_attributes(&function.attribute_keywords().join(" ")),
        immediates: function.params_with("immarg"),
    })
}

/// Gives the functions and their calls these attributes, and tags each call with its function for findings.
pub fn annotate(module: &LoadedModule, attributes: &[(String, String)]) -> Result<(), String> {
    let wanted: HashMap<&str, &str> = attributes.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    for (name, function) in declared(module) {
        let Some(text) = wanted.get(name.as_str()) else { continue };
        let attributes = module.attributes(text)?;
        function.add_attributes(&attributes);
        let mut tags = HashMap::new();
        for call in function.calls() {
            let caller = Place::of(call).function;
            if !tags.contains_key(&caller) {
                tags.insert(
                    caller.clone(),
                    module.attributes(&format!("\"{CALLER_TAG}\"=\"{}\"", ir::escape(&caller)))?,
                );
            }
            call.add_attributes(&attributes);
            call.add_attributes(&tags[&caller]);
        }
    }
    Ok(())
}

pub fn remove_tags(module: &LoadedModule) {
    declared(module)
        .into_iter()
        .flat_map(|(_, function)| function.calls())
        .for_each(|call| call.remove_call_attribute(CALLER_TAG));
}

/// Hides the named intrinsics from LLVM, or shows them again.
pub fn set_hidden(module: &LoadedModule, names: &[String], is_hidden: bool) -> Result<(), String> {
    for (name, function) in declared(module).into_iter().filter(|(name, _)| names.contains(name)) {
        let (old, new) = (function.name(), if is_hidden { format!("{HIDING_PREFIX}{name}") } else { name });
        if old == new {
            continue;
        }
        let Some(call) = function.calls().first().and_then(|call| signature(&new, *call)) else { continue };
        // This makes a fresh declaration, since renaming would keep attributes such as `immarg` that only one of the
        // two names may have.
        let holder = format!("{HIDING_PREFIX}holder");
        let operands = itertools::join(call.arguments.iter().map(|(ty, _)| format!("{ty} undef")), ", ");
        let text = format!(
            "{}\ndefine void @{holder}() {{\n  call {} @{new}({operands})\n  ret void\n}}",
            call.declaration(),
            call.returns
        );
        module.link(&holder, text.as_bytes())?;
        if let (Some(stale), Some(fresh)) = (module.function(&old), module.function(&new)) {
            stale.calls().into_iter().for_each(|call| call.set_callee(fresh));
            stale.delete_if_unused();
        }
        module.function(&holder).into_iter().for_each(Value::delete_if_unused);
    }
    Ok(())
}

/// A function of the same type that stands in for some calls of an intrinsic.
#[derive(Serialize, Deserialize)]
pub struct Substitute {
    pub call: Call,
    pub name: String,
    pub text: String,
}

/// Redirects the calls, and inlines the substitutes.
pub fn substitute(module: &LoadedModule, substitutes: &[Substitute]) -> Result<(), String> {
    // A substitute may itself call the intrinsic that it stands in for.
    let calls = declared(module).into_iter().flat_map(|(name, function)| {
        function.calls().into_iter().filter_map(move |call| Some((signature(&name, call)?, call)))
    });
    let (calls, mut names) = (Vec::from_iter(calls), HashMap::new());
    for substitute in substitutes {
        module.helper(&substitute.name, || substitute.text.clone())?;
        names.insert(&substitute.call, &substitute.name);
    }
    for (signature, call) in calls {
        names.get(&signature).and_then(|name| module.function(name)).into_iter().for_each(|it| call.set_callee(it));
    }
    declared(module).into_iter().for_each(|(_, function)| function.delete_if_unused());
    super::inline::inline_helpers(module)
}

/// Lets the optimiser fold in functions that were compiled at `-O0`, which marks each `optnone noinline`.
pub fn allow_optimisation(module: &LoadedModule) {
    for function in module.functions() {
        if function.remove_attribute("optnone") {
            function.remove_attribute("noinline");
        }
    }
}
