//! Keeps the IR as the user wrote it, and has the PTX validated against that.

use super::checks::{Candidate, Report};
use super::{Lowering, compile_one_call};
use crate::base::error::Result;
use crate::driving::worker::RemoteModule;
use crate::execution::eval::Compile;
use crate::execution::validate::{self, Coverage, Effort, Validation};
use crate::languages::ir;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The module before any repair or pass, with its libraries linked.
#[derive(Hash)]
pub struct Reference {
    text: String,
    /// The lowerings of the module's shims, which are linked only after the first repairs.
    shims: String,
    /// The attributes that reverts give every function. One may ask for fast math, or for contraction.
    attributes: Vec<String>,
}

/// Runs the PTX against the reference, unless validation is off.
pub fn check(lowering: &Lowering, candidate: &Candidate) -> Result<Report> {
    let Some((depth, reference)) = lowering.job.validate.depth().zip(candidate.reference) else {
        return Ok(Report::default());
    };
    let (ptx, effort) = (candidate.ptx, Effort { depth, earlier: candidate.earlier });
    let Validation { miscompilations, coverage } =
        reference.compare(lowering, &("PTX", ptx, effort), |module, compile| {
            validate::validate(module, ptx, compile, effort)
        })?;
    Ok(Report { miscompilations, coverage: Some(coverage), ..Report::default() })
}

impl Reference {
    pub fn of(lowering: &Lowering, module: &mut RemoteModule) -> Result<Self> {
        let fuses = |option: &String| {
            option.trim_start_matches('-').strip_prefix("nvptx-fma-level=").is_some_and(|level| level != "0")
        };
        let attributes = lowering.recipe.all(|actions| &actions.attributes);
        let reference = Self { text: module.text()?, shims: String::new(), attributes };
        Ok(if lowering.llvm_options().iter().any(fuses) { reference.with_contraction() } else { reference })
    }

    /// Allows any multiply and add to be fused.
    pub fn with_contraction(mut self) -> Self {
        self.attributes.push(r#""less-precise-fpmad"="true""#.to_owned());
        self
    }

    pub fn with_shims(self, shims: String) -> Self {
        Self { shims, ..self }
    }

    /// Runs a comparison with this IR, or recalls it. `key` holds all else that the result depends on.
    pub fn compare(
        &self,
        lowering: &Lowering,
        key: &impl Hash,
        comparison: impl FnOnce(&ir::Module, &Compile) -> Validation,
    ) -> Result<Validation> {
        let (toolbox, context) = (lowering.toolbox, lowering.context);
        let compiler = (toolbox.own_identity()?, toolbox.identity(&context.toolchain.backend)?);
        let key = ("validated", compiler, context.target.sm, context.target.ptx_limit, self, key);
        if let Some(validation) = toolbox.cache.get(&key) {
            return Ok(validation);
        }
        // A tool that is missing or times out may be there the next time.
        let is_cacheable = AtomicBool::new(true);
        let compile = |text: &str| {
            compile_one_call(toolbox, context, text).inspect_err(|_| is_cacheable.store(false, Relaxed)).ok()?
        };
        let validation = match self.parse() {
            Ok(module) => comparison(&module, &compile),
            Err(error) => Validation {
                miscompilations: Vec::new(),
                coverage: Coverage::none(lowering.job.name, format!("the evaluator cannot read it: {error}")),
            },
        };
        if is_cacheable.into_inner() {
            toolbox.cache.put(&key, &validation);
        }
        Ok(validation)
    }

    pub fn parse(&self) -> Result<ir::Module, ir::IrError> {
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
