//! Keeps the IR as the user wrote it, and has the PTX validated against that.

use super::job::{Assembly, Job, Validate};
use super::pipeline::{Lowering, lower};
use crate::base::error::Result;
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::RemoteModule;
use crate::execution::validate::{self, Coverage, Effort, Validation};
use crate::languages::ir;
use crate::shims::dispatch::Context;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The module before any repair or pass, with its libraries linked.
#[derive(Default, Hash)]
pub struct Reference {
    text: String,
    /// The lowerings of its shims, which are linked only after the first repairs.
    pub shims: String,
    /// What reverts give every function. One may ask for fast math, or for contraction.
    attributes: Vec<String>,
}

pub fn keep_reference(lowering: &Lowering, module: &mut RemoteModule) -> Result<()> {
    if lowering.job.validate != Validate::No {
        let fuses = |option: &String| {
            option.trim_start_matches('-').strip_prefix("nvptx-fma-level=").is_some_and(|level| level != "0")
        };
        let mut attributes = lowering.recipe.all(|actions| &actions.attributes);
        if lowering.recipe.all(|actions| &actions.options).iter().any(fuses) {
            attributes.push(r#""less-precise-fpmad"="true""#.to_owned());
        }
        lowering.reference.replace(Reference { text: module.text()?, shims: String::new(), attributes });
    }
    Ok(())
}

/// Validates the PTX, unless that is switched off or done.
pub fn run(lowering: &Lowering, ptx: &str) -> Result<()> {
    let (Validate::Report { depth } | Validate::Enforce { depth }) = lowering.job.validate else { return Ok(()) };
    if lowering.validation.borrow().is_some() {
        return Ok(());
    }
    let (toolbox, context, reference) = (lowering.toolbox, lowering.context, &*lowering.reference.borrow());
    let effort = Effort { depth, earlier: &lowering.plan.failures };
    let compiler = (Toolbox::own_identity()?, toolbox.identity(&context.toolchain.backend)?);
    let compiler = (compiler, context.target.sm, context.target.ptx_limit);
    let key = ("validated", compiler, reference, ptx, effort);
    let validation = toolbox.cache.get(&key).unwrap_or_else(|| {
        // A tool that is missing or times out may be there the next time.
        let is_lasting = AtomicBool::new(true);
        let compile = |text: &str| {
            let compiled =
                toolbox.cache.get_or(&("compiled alone", compiler, text), || compile_alone(toolbox, context, text));
            compiled.inspect_err(|_| is_lasting.store(false, Relaxed)).ok()?
        };
        let validation = match reference.parse() {
            Ok(module) => validate::validate(&module, ptx, &compile, effort),
            Err(error) => Validation {
                miscompilations: Vec::new(),
                coverage: Coverage::none(lowering.job.name, format!("the evaluator cannot read it: {error}")),
            },
        };
        if is_lasting.into_inner() {
            toolbox.cache.put(&key, &validation);
        }
        validation
    });
    lowering.validation.replace(Some(validation));
    Ok(())
}

/// With no optimiser, so that the PTX is the back end's own for that call, or else the one that is derived for it.
fn compile_alone(toolbox: &Toolbox, context: &Context, text: &str) -> Result<Option<String>> {
    let job = Job { passes: "", assembly: Assembly::Deferred, ..Job::new("one call", text.as_bytes()) };
    match lower(toolbox, context, &job).0 {
        Ok(lowered) => Ok(Some(lowered.text())),
        Err(error) if error.is_refusal() => Ok(None),
        Err(error) => Err(error),
    }
}

impl Reference {
    fn parse(&self) -> Result<ir::Module, ir::IrError> {
        let mut module = ir::Module::parse(&self.text)?;
        for (name, mut function) in ir::Module::parse(&self.shims)?.functions {
            if function.body.is_some() || !module.functions.contains_key(&name) {
                function.linkage = ir::Linkage::Internal;
                module.functions.insert(name, function);
            }
        }
        if !self.attributes.is_empty() {
            let carrier = ir::Module::parse(&format!("declare void @carrier() {}", self.attributes.join(" ")))?;
            let added = Vec::from_iter(carrier.functions.values().flat_map(|it| it.attributes.iter()).cloned());
            for function in module.functions.values_mut().filter(|function| function.body.is_some()) {
                function.attributes = Vec::from_iter(added.iter().chain(function.attributes.iter()).cloned()).into();
            }
        }
        Ok(module)
    }
}
