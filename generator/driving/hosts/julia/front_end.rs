//! Compiles a Julia script to IR for all targets at once, and specialises that for one of them.

use super::emitted::{for_target, forbidden_calls};
use super::runner::{Runner, STOPPED, Script};
use crate::base::error::{Error, Result};
use crate::base::finding::Finding;
use crate::driving::lower::{DEFAULT_PASSES, FrontEnd, Job, source_error};
use crate::driving::measure::{Grid, measure_calls};
use crate::driving::toolchain::Toolbox;
use crate::languages::Sm;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::hosts::julia::JuliaHost;
use crate::shims::hosts::julia::emit::module::{self, Calls, Contents};
use crate::shims::hosts::julia::emit::overrides;
use crate::shims::spec::Shim;
use std::collections::BTreeSet;

/// With one of these words, a script may call shims that it does not name.
const INDIRECTIONS: [&str; 4] = ["include", "eval", "Symbol", "names("];

impl FrontEnd for JuliaHost {
    /// The functions that the script exports become kernels.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)> {
        let (shims, script) = (shims_module(toolbox, context, job)?, Script { name: job.name, source: job.source });
        let compiled =
            Runner::of(toolbox, &context.toolchain.front)?.compile(&shims, &[script], job.line_tables)?.remove(0);
        let ir = match compiled {
            Ok(ir) => for_target(&ir, context.target.sm, context.target.ptx_limit),
            Err(said) if said.starts_with(STOPPED) => return Err(Error::refusal(said)),
            Err(said) => return Ok((String::new(), vec![source_error(job.name, said)])),
        };

        // Only the optimiser knows which branches this target takes.
        let optimiser = toolbox.llvm(&context.with_usable_optimiser().toolchain.front)?;
        let mut trial = optimiser.load(job.name, ir.as_bytes(), context.target.into())?;
        trial.verify()?;
        trial.run_passes(DEFAULT_PASSES)?;
        Ok((ir, forbidden_calls(&trial.text()?).into_iter().map(|(_, finding)| finding).collect()))
    }
}

/// Writes PTXShims.jl for all of the matrix's targets, so that a script meets the same branches as in a package. It
/// holds only the shims that the script may call, since loading them all would take longer than compiling the script.
fn shims_module(toolbox: &Toolbox, context: &Context, job: &Job) -> Result<String> {
    let (project, catalogue) = (&toolbox.project, toolbox.project.catalogue()?);
    let reverts = Vec::from_iter(project.reverts()?.iter().filter(|revert| job.enables(revert)));
    let overrides = reverts.iter().flat_map(|revert| overrides::methods(revert));
    let code = String::from_utf8_lossy(job.source).into_owned() + &itertools::join(overrides, "\n");
    let is_indirect = INDIRECTIONS.iter().any(|word| code.contains(word));
    let shims: Vec<&Shim> = catalogue.shims().iter().filter(|shim| is_indirect || code.contains(&shim.name)).collect();

    let targets: BTreeSet<Sm> = project.matrix.targets.iter().copied().chain([context.target.sm]).collect();
    let contexts = Grid::new(toolbox, vec![context.toolchain.clone()], Vec::from_iter(targets))?.contexts;
    measure_calls(toolbox, &contexts, &catalogue.calls(shims.iter().copied()), true)?;
    let contents = Contents { contexts: &contexts, shims: &shims, reverts: &reverts, calls: Calls::Measured };
    Ok(module::write(Dispatcher { catalogue, lock: &toolbox.lock() }, &contents)?.text)
}
