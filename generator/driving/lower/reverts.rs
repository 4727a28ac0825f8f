//! Runs passes as the context's reverts want them.

use super::job::{DEFAULT_PASSES, Job};
use super::{Lowering, Trace};
use crate::base::error::{Error, Result};
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::{Failure, RemoteModule};
use crate::shims::dispatch::{Context, Recipe, opaque_name};
use crate::shims::spec::{Revert, Tool};
use std::collections::BTreeSet;

pub fn recipe<'a>(toolbox: &'a Toolbox, context: &Context, job: &Job) -> Result<Recipe<'a>> {
    // `llvm` in a guard is the LLVM that optimises.
    let context = &Context { llvm: context.with_usable_optimiser().llvm, ..context.clone() };
    let is_wanted = |revert: &&Revert| job.enables(revert) && revert.when.holds(context);
    Ok(Recipe { reverts: toolbox.project.reverts()?.iter().filter(is_wanted).collect() })
}

/// The passes that `pipeline` stands for in an LLVM with these options.
pub fn spell_out(toolbox: &Toolbox, tool: &Tool, options: &[String], pipeline: &str) -> Result<String> {
    let key = ("pipeline", toolbox.identity(tool)?, options, pipeline);
    toolbox.cache.get_or(&key, || toolbox.llvm(tool)?.with_options(options).spell_out(pipeline))
}

/// The pipeline that was `written`, with the recipe's changes.
pub fn pipeline(toolbox: &Toolbox, context: &Context, recipe: &Recipe, written: &str) -> Result<String> {
    let (front, options) = (context.with_usable_optimiser().toolchain.front, recipe.all(|actions| &actions.options));
    recipe.pipeline(written, |alias| spell_out(toolbox, &front, &options, alias))
}

fn attribute_to(revert: &Revert, key: &str, failure: Failure) -> Error {
    match failure {
        Failure::Rejected(why) => revert.location.error(format!("LLVM rejects this revert's `{key}`: {why}")).into(),
        other => other.into(),
    }
}

impl Lowering<'_> {
    pub fn apply_overrides(&self, trace: &mut Trace, module: &mut RemoteModule) -> Result<()> {
        for revert in &self.recipe.reverts {
            for text in &revert.actions.override_ir {
                if module.apply_override(text).map_err(|failure| attribute_to(revert, "override", failure))? {
                    trace.used_reverts.insert(revert.name.clone());
                }
            }
        }
        Ok(())
    }

    /// Runs the pipeline that was `written`, as the reverts change it, with some intrinsics hidden from the optimiser.
    pub fn run_passes(
        &self,
        trace: &mut Trace,
        module: &mut RemoteModule,
        written: &str,
        hidden_by_repairs: &BTreeSet<String>,
    ) -> Result<()> {
        let pipeline = pipeline(self.toolbox, self.context, self.recipe, written)?;
        let mut hidden = Vec::new();
        let mut hide = |module: &mut RemoteModule, names: &mut dyn Iterator<Item = &String>| -> Result<bool> {
            let names: Vec<_> = names.map(|name| (name.clone(), opaque_name(name))).collect();
            let hides = !names.is_empty() && module.rename(names.clone())?;
            if hides {
                hidden.extend(names.into_iter().map(|(name, opaque)| (opaque, name)));
            }
            Ok(hides)
        };
        for revert in &self.recipe.reverts {
            let actions = &revert.actions;
            for attributes in &actions.attributes {
                module.add_attributes(attributes).map_err(|failure| attribute_to(revert, "attributes", failure))?;
            }
            let hides = hide(module, &mut actions.hide.iter())?;
            let always = [&actions.options, &actions.attributes, &actions.run_before, &actions.run_after];
            let leaves_out = !actions.leave_out.is_empty() && pipeline != written;
            if hides || leaves_out || always.iter().any(|entries| !entries.is_empty()) {
                trace.used_reverts.insert(revert.name.clone());
            }
        }
        hide(module, &mut hidden_by_repairs.iter())?;
        match if pipeline.is_empty() { Ok(()) } else { module.run_passes(&pipeline) } {
            Err(Failure::Rejected(why)) if pipeline != DEFAULT_PASSES => Err(Error::new(match pipeline == written {
                true => format!("`--passes {written}`: {why}"),
                false => format!("`--passes {written}`, with the passes that reverts add: {why}"),
            })),
            ran => Ok(ran.and_then(|()| module.rename(hidden).map(drop))?),
        }
    }
}
