//! The options of the commands that compile a user's module.

use super::options::Selection;
use crate::base::error::{Error, Result};
use crate::hosts;
use crate::lower::{DEFAULT_PASSES, Input, Job, Validate, codes};
use crate::measure::Grid;
use crate::spec::{PassList, Project, Toolchain, unknown};
use crate::toolchain::Toolbox;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ModuleOptions {
    /// The optimiser's pipeline, as for `opt -passes`
    #[arg(long, default_value = DEFAULT_PASSES)]
    passes: String,
    /// Link in what the module needs of this IR or bitcode; may be repeated. libdevice is linked without it
    #[arg(long, value_name = "FILE")]
    pub link: Vec<PathBuf>,
    /// Allow calls of functions that will be linked in later
    #[arg(long)]
    relocatable: bool,
    /// Apply this opt-in revert; may be repeated
    #[arg(long, value_name = "REVERT", value_delimiter = ',')]
    with: Vec<String>,
    /// Leave out this revert or repair; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
    without: Vec<String>,
    /// Do not run the PTX against the IR
    #[arg(long)]
    no_validate: bool,
    /// Spend this many times as long on validation
    #[arg(long, value_name = "FACTOR", default_value = "1", conflicts_with = "no_validate")]
    validate_depth: NonZeroU32,
}

/// An error unless `known` holds each of the names.
pub fn require_known(what: &str, names: &[String], known: &[impl AsRef<str>]) -> Result<()> {
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let wrong = names.iter().find(|name| !known.contains(&name.as_str()));
    wrong.map_or(Ok(()), |wrong| Err(Error::new(unknown(what, wrong, &known))))
}

impl ModuleOptions {
    /// Checks the options, and reads the libraries.
    pub fn prepare(&self, project: &Project) -> Result<Vec<Input>> {
        let reverts = project.reverts()?;
        require_known("revert", &self.with, &Vec::from_iter(reverts.iter().map(|revert| &revert.name)))?;
        require_known("revert or repair", &self.without, &codes::switchable(reverts))?;
        self.passes.parse::<PassList>().map_err(|why| Error::new(format!("`--passes`: {why}")))?;
        self.link.iter().map(|path| Input::read(path)).collect()
    }

    pub fn job<'a>(&'a self, input: &'a Input, libraries: &'a [Input]) -> Job<'a> {
        Job {
            passes: self.passes.trim(),
            libraries,
            relocatable: self.relocatable,
            on: &self.with,
            off: &self.without,
            finds_culprit: true,
            validate: if self.no_validate {
                Validate::No
            } else {
                Validate::Enforce { depth: self.validate_depth.get() }
            },
            ..hosts::job(&input.name, &input.source)
        }
    }
}

impl Selection {
    /// The grid, with the tools installed that can compile any of the jobs.
    pub fn grid_to_compile(&self, toolbox: &Toolbox, jobs: &[Job]) -> Result<Grid> {
        let grid = self.grid(toolbox)?;
        let is_compatible = |context: &&_| jobs.iter().any(|job| job.why_incompatible(context).is_none());
        let needed: Vec<&Toolchain> =
            grid.contexts.iter().filter(is_compatible).map(|context| &context.toolchain).collect();
        if needed.is_empty() {
            let why = jobs.first().zip(grid.contexts.first()).and_then(|(job, context)| job.why_incompatible(context));
            let why = why.or_else(|| grid.gaps.first().map(|(_, _, reason)| reason.clone()));
            return Err(Error::new(format!("no chosen toolchain can compile that: {}", why.unwrap_or_default())));
        }
        toolbox
            .installer
            .require(needed.into_iter().filter(|toolchain| toolchain.is_pinned()).flat_map(Toolchain::tools))?;
        Ok(grid)
    }
}
