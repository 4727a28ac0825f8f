//! The options of the commands that compile a user's module.

use super::options::Selection;
use crate::base::error::{Error, Result};
use crate::driving::hosts;
use crate::driving::lower::{DEFAULT_PASSES, Input, Job, Validate, codes};
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::shims::spec::{Dialect, PassList, Project, Toolchain, unknown};
use itertools::Itertools;
use std::num::NonZeroU32;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ModuleOptions {
    /// The optimiser's pipeline, as for `opt -passes`
    #[arg(long, default_value = DEFAULT_PASSES)]
    passes: String,
    /// Link this IR or bitcode, or the members of this archive that are needed; may be repeated. libdevice is linked without it
    #[arg(long, value_name = "FILE")]
    pub link: Vec<PathBuf>,
    /// What the IR means [default: the matrix's `dialect`, else what the module's front end means]
    #[arg(long, value_enum)]
    dialect: Option<Dialect>,
    /// Search this folder for the headers of a `.cu` file; may be repeated
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<String>,
    /// Define this macro for a `.cu` file; may be repeated
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Allow functions and variables that will be linked in later
    #[arg(long)]
    relocatable: bool,
    /// Apply this opt-in revert, or this repair that the matrix switches off; may be repeated
    #[arg(long, value_name = "CODE", value_delimiter = ',')]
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

/// The options with what the matrix and the files add.
pub struct Prepared<'a> {
    options: &'a ModuleOptions,
    preprocessor_flags: Vec<String>,
    libraries: Vec<Input>,
    dialect: Option<Dialect>,
    off: Vec<String>,
}

impl ModuleOptions {
    /// Checks the options, and reads the libraries.
    pub fn prepare(&self, project: &Project) -> Result<Prepared<'_>> {
        let (switchable, matrix) = (codes::switchable(project.reverts()?), &project.matrix);
        require_known("revert or repair", &self.with, &switchable)?;
        require_known("revert or repair", &self.without, &switchable)?;
        let in_matrix =
            require_known("repair", &Vec::from_iter(matrix.repairs.keys().cloned()), &codes::switchable(&[]));
        in_matrix.map_err(|error| Error::new(format!("in the matrix's `[repairs]`: {error}")))?;
        self.passes.parse::<PassList>().map_err(|why| Error::new(format!("`--passes`: {why}")))?;
        let off = matrix.repairs.iter().filter(|(code, is_on)| !**is_on && !self.with.contains(code));
        let flags = [("-I", &self.include), ("-D", &self.define)].into_iter();
        Ok(Prepared {
            options: self,
            preprocessor_flags: flags
                .flat_map(|(flag, values)| values.iter().map(move |it| format!("{flag}{it}")))
                .collect(),
            libraries: self.link.iter().map(|path| Input::read_library(path)).flatten_ok().collect::<Result<_>>()?,
            dialect: self.dialect.or(matrix.dialect),
            off: off.map(|(code, _)| code).chain(&self.without).cloned().collect(),
        })
    }
}

impl Prepared<'_> {
    pub fn job<'a>(&'a self, input: &'a Input) -> Job<'a> {
        let options = self.options;
        Job {
            passes: options.passes.trim(),
            preprocessor_flags: &self.preprocessor_flags,
            libraries: &self.libraries,
            dialect: self.dialect,
            relocatable: options.relocatable,
            on: &options.with,
            off: &self.off,
            finds_culprit: true,
            validate: if options.no_validate {
                Validate::No
            } else {
                Validate::Enforce { depth: options.validate_depth.get() }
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
