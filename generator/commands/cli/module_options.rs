//! The options of the commands that compile a user's module.

use super::options::Selection;
use crate::api::Options;
use crate::base::error::Result;
use crate::driving::check;
use crate::driving::lower::{DEFAULT_PASSES, Input, Job};
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::shims::spec::Dialect;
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
    /// How far validation follows the code
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "sass", env = "PTXSHIM_VALIDATE")]
    validate: Level,
    /// Spend this many times as long on validation
    #[arg(long, value_name = "FACTOR", default_value = "1", conflicts_with = "no_validate")]
    validate_depth: NonZeroU32,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Level {
    /// Run the PTX against the IR, and trust ptxas
    Ptx,
    /// Also run the machine code that ptxas makes of it
    Sass,
}

impl ModuleOptions {
    /// Reads the libraries, and gives the options as the library takes them.
    pub fn read(&self) -> Result<Options> {
        self.read_with_libraries(&self.link)
    }

    /// The same, with these libraries in place of those of `--link`.
    pub fn read_with_libraries(&self, libraries: &[PathBuf]) -> Result<Options> {
        Ok(Options {
            passes: self.passes.clone(),
            link: libraries.iter().map(|path| Input::read_library(path)).flatten_ok().collect::<Result<_>>()?,
            dialect: self.dialect,
            include: self.include.clone(),
            define: self.define.clone(),
            line_tables: false,
            relocatable: self.relocatable,
            with: self.with.clone(),
            without: self.without.clone(),
            validation_depth: (!self.no_validate).then_some(self.validate_depth),
            validate_machine_code: self.validate == Level::Sass,
        })
    }
}

impl Selection {
    /// The grid, with the tools installed that can compile any of the jobs.
    pub fn grid_to_compile(&self, toolbox: &Toolbox, jobs: &[Job]) -> Result<Grid> {
        let grid = self.grid(toolbox)?;
        check::install_tools(toolbox, &grid, jobs).map(|()| grid)
    }
}
